/** Measuring an element, and scrolling over more rows than a browser can lay out. */
import type { RefObject } from "preact";
import { useLayoutEffect, useState } from "preact/hooks";

/** Browsers cut off an element somewhere above 17 million pixels. */
const MAX_PIXELS = 8e6;

export function useSize(element: RefObject<HTMLElement | null>): [width: number, height: number] {
  const [width, setWidth] = useState(0);
  const [height, setHeight] = useState(0);
  useLayoutEffect(() => {
    const target = element.current;
    if (!target) return;
    const measure = () => {
      setWidth(target.clientWidth);
      setHeight(target.clientHeight);
    };
    const observer = new ResizeObserver(measure);
    observer.observe(target);
    measure();
    return () => observer.disconnect();
  }, []);
  return [width, height];
}

export interface Axis {
  /** The length to give the scrolled element. */
  length: number;
  first: number;
  count: number;
  /** Where, within the scrolled element, the first of them starts. */
  start: number;
  /** Pixels of content for each pixel scrolled: 1, unless the content is too long. */
  gearing: number;
}

/** Which of `total` equal steps show through a `window` that has been `scrolled` so far. */
export function axisOf(total: number, step: number, window: number, scrolled: number): Axis {
  const length = Math.min(total * step, MAX_PIXELS);
  const gearing = length === MAX_PIXELS ? (total * step - window) / (length - window) : 1;
  const at = Math.max(0, Math.min(scrolled, length - window));
  const first = Math.max(0, Math.floor((at * gearing) / step) - 2);
  const count = Math.min(total - first, Math.ceil(window / step) + 5);
  return { length, first, count, start: at + first * step - at * gearing, gearing };
}
