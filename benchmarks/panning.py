"""Milliseconds for each frame while panning a fully expanded graph, in Chromium with no GPU.

At 60 frames a second, a frame takes 17 ms.
"""

import statistics

from first_graph import fresh_page, running
from measure import MODELGLASS, options, print_header, print_row
from playwright.sync_api import sync_playwright

FRAME_TIMES = """async () => {
    const surface = document.querySelector(".surface");
    const times = [];
    for (let frame = 0; frame < 120; frame++) {
        const start = performance.now();
        surface.dispatchEvent(new WheelEvent("wheel", { deltaY: frame % 20 < 10 ? 30 : -30 }));
        await new Promise(requestAnimationFrame);
        times.push(performance.now() - start);
    }
    return times;
}"""
KEYS = {"100%": "0", "30%": "----", "whole graph": "f"}


def main() -> None:
    given = options(__doc__)
    print_header("Model", "Zoom", "Median, ms", "95th percentile, ms")
    with sync_playwright() as playwright:
        for name in (name for name in ("onnx-flat-20k", "onnx-50k") if given.only in name):
            command = [*MODELGLASS, "view", given.workloads / f"{name}.onnx", "--no-browse"]
            with fresh_page(playwright) as page, running(*command) as server:
                page.goto(next(iter(server.stdout or ())).strip() + "#depth=all")
                page.wait_for_selector("body[data-state=ready]", state="attached")
                for zoom, keys in KEYS.items():
                    page.keyboard.type(keys)
                    page.wait_for_timeout(1000)
                    times = page.evaluate(FRAME_TIMES)
                    slow = statistics.quantiles(times, n=20)[-1]
                    print_row(name, zoom, f"{statistics.median(times):.0f}", f"{slow:.0f}")


if __name__ == "__main__":
    main()
