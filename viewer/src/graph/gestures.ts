/** Dragging, scrolling and pinching move the camera. A press that does not move is a click. */
import { pan, zoomAt } from "./camera";

const CLICK_PIXELS = 4;
const LINE_PIXELS = 20;

export interface Listeners {
  /** Each takes a point of the window. */
  click: (left: number, top: number, count: number) => void;
  hover: (left: number, top: number) => void;
  leave: () => void;
}

/** Returns the function that stops listening. */
export function followGestures(element: HTMLElement, listeners: Listeners): () => void {
  const controller = new AbortController();
  const pointers = new Map<number, [left: number, top: number]>();
  let travelled = 0;
  const pointOf = (event: MouseEvent): [number, number] => {
    const { left, top } = element.getBoundingClientRect();
    return [event.clientX - left, event.clientY - top];
  };
  const on = <K extends keyof HTMLElementEventMap>(
    type: K,
    listen: (event: HTMLElementEventMap[K]) => void,
  ) => element.addEventListener(type, listen, { signal: controller.signal, passive: false });

  on("pointerdown", (event) => {
    if (event.button > 1) return;
    if (!pointers.size) travelled = 0;
    pointers.set(event.pointerId, pointOf(event));
    element.setPointerCapture(event.pointerId);
  });
  on("pointermove", (event) => {
    const [from, to] = [pointers.get(event.pointerId), pointOf(event)];
    if (!from) return listeners.hover(...to);
    travelled += Math.hypot(to[0] - from[0], to[1] - from[1]);
    pointers.set(event.pointerId, to);
    if (travelled < CLICK_PIXELS) return;
    element.classList.add("dragged");
    pan((from[0] - to[0]) / pointers.size, (from[1] - to[1]) / pointers.size);
    const other = [...pointers.values()].find((point) => point !== to);
    if (!other) return;
    const spread = ([left, top]: [number, number]) =>
      Math.hypot(left - other[0], top - other[1]) || 1;
    zoomAt(spread(to) / spread(from), (to[0] + other[0]) / 2, (to[1] + other[1]) / 2);
  });
  on("lostpointercapture", (event) => {
    pointers.delete(event.pointerId);
    element.classList.remove("dragged");
  });
  on("pointerleave", listeners.leave);
  on(
    "click",
    (event) => travelled < CLICK_PIXELS && listeners.click(...pointOf(event), event.detail),
  );
  on("wheel", (event) => {
    event.preventDefault();
    const unit = event.deltaMode === WheelEvent.DOM_DELTA_PIXEL ? 1 : LINE_PIXELS;
    const [right, down] = [event.deltaX * unit, event.deltaY * unit];
    // A pinch on a touchpad comes as many small steps, and a wheel as a few large ones.
    if (event.ctrlKey || event.metaKey)
      zoomAt(Math.exp(-Math.max(-25, Math.min(down, 25)) / 100), ...pointOf(event));
    else if (event.shiftKey) pan(right || down, 0);
    else pan(right, down);
  });
  return () => controller.abort();
}
