import { render } from "preact";
import { App } from "./shell/App";
import "./styles/base.css";
import "./styles/widgets.css";
import "./styles/shell.css";
import "./styles/graph.css";
import "./styles/panel.css";
import "./styles/views.css";

const page = document.getElementById("page");
if (page) render(<App />, page);
