/** The details of the selection, or of the model if nothing is selected. */
import { signal } from "@preact/signals";
import { details, tensorHeader } from "../core/model";
import { select } from "../core/navigation";
import type { Overview } from "../core/protocol";
import { go, route } from "../core/route";
import { TensorPanel } from "../tensor/TensorPanel";
import { Button } from "../widgets/controls";
import { Waiting } from "../widgets/Waiting";
import { ItemPanel, ValuePanel } from "./ItemPanel";
import { ModelPanel } from "./ModelPanel";

const USUAL_WIDTH = innerWidth >= 1400 ? 380 : 330;
const width = signal(USUAL_WIDTH);

function resize(pixels: number): void {
  width.value = Math.max(260, Math.min(pixels, innerWidth - 280));
}

export function Panel({ model }: { model: Overview }) {
  const { selected, tensor } = route.value;
  const wide = width.value > USUAL_WIDTH * 1.3;
  return (
    <aside class="panel" aria-label="Details" style={{ width: `${width.value}px` }}>
      <Resizer />
      <div class="strip">
        {tensor >= 0 && selected ? (
          <Button icon="left" label="Back" onClick={() => go({ tensor: -1 })} />
        ) : (
          <strong>{heading()}</strong>
        )}
        <span class="gap" />
        <Button
          bare
          icon="widen"
          label="Wide panel"
          pressed={wide}
          onClick={() => resize(wide ? USUAL_WIDTH : innerWidth * 0.6)}
        />
        {(selected || tensor >= 0) && (
          <Button
            bare
            icon="close"
            label="Clear selection"
            shortcut="Esc"
            onClick={() => select("")}
          />
        )}
      </div>
      <Body model={model} />
    </aside>
  );
}

function heading(): string {
  if (route.value.tensor >= 0) return "Tensor";
  if (!route.value.selected) return "Model";
  const names = {
    op: "Node",
    call: "Node",
    group: "Group",
    stack: "Repeats",
    graph: "Graph",
    value: "Value",
  };
  return names[details.value.value?.kind ?? "op"];
}

function Body({ model }: { model: Overview }) {
  const { selected, tensor } = route.value;
  const header = tensorHeader.value.value;
  const found = details.value.value;
  if (tensor >= 0) {
    return (
      <div class="body" key={`tensor ${header?.tensor}`}>
        {header && <TensorPanel header={header} />}
        <Waiting answer={tensorHeader.value} label="Reading" />
      </div>
    );
  }
  return (
    <div class="body" key={selected && found?.id}>
      {!selected && <ModelPanel model={model} />}
      {found &&
        (found.kind === "value" ? <ValuePanel value={found} /> : <ItemPanel item={found} />)}
      <Waiting answer={details.value} label="Reading" />
    </div>
  );
}

function Resizer() {
  return (
    <div
      class="resizer"
      role="separator"
      aria-label="Width of the details panel"
      aria-orientation="vertical"
      aria-valuenow={width.value}
      tabIndex={0}
      onPointerDown={(event) => event.currentTarget.setPointerCapture(event.pointerId)}
      onPointerMove={(event) => {
        if (event.currentTarget.hasPointerCapture(event.pointerId))
          resize(innerWidth - event.clientX);
      }}
      onKeyDown={({ key }) => {
        if (key === "ArrowLeft" || key === "ArrowRight")
          resize(width.value + (key === "ArrowLeft" ? 40 : -40));
      }}
    />
  );
}
