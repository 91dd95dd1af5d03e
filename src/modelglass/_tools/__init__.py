"""Questions about a `Model`. A tool never branches on the format."""
