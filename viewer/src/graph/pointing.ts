/** What lies under the pointer, and the parts of a card that can be clicked. */
import type { Metrics } from "../core/protocol";
import { grown, holds, opens, type Box, type Card, type Edge, type Scene } from "./scene";

const TOGGLE = 14;
const EDGE_REACH_PIXELS = 7;
const SAMPLES = 16;
/** Below this scale, rows are too small to be aimed at. */
const ROWS_SCALE = 0.5;

export interface Target {
  card?: Card;
  /** The place in `card.rows` of a row that opens a tensor. */
  row?: number;
  toggle?: boolean;
  value?: string;
}

/** The button that opens or closes a card. */
export function toggleOf(card: Card, metrics: Metrics): Box {
  const inset = (metrics.header - TOGGLE) / 2;
  return {
    x: card.x + card.width - TOGGLE - inset,
    y: card.y + inset,
    width: TOGGLE,
    height: TOGGLE,
  };
}

export function rowsTop(card: Card, metrics: Metrics): number {
  return card.y + card.height - metrics.foot - card.rows.length * metrics.row;
}

/** A closed card comes first, then a line, and then the header of an open group. */
export function targetAt(
  scene: Scene,
  metrics: Metrics,
  x: number,
  y: number,
  scale: number,
): Target {
  const point = { x, y, width: 0, height: 0 };
  const card = scene.cards.within(point).at(-1);
  if (card && opens(card) && holds(grown(toggleOf(card, metrics), 4), x, y))
    return { card, toggle: true };
  if (card && card.kind !== "frame") {
    const row = Math.floor((y - rowsTop(card, metrics)) / metrics.row);
    return scale >= ROWS_SCALE && (card.rows[row]?.[3] ?? -1) >= 0 ? { card, row } : { card };
  }
  const label = scene.labels.within(point)[0];
  if (label) return { value: label.value };
  const reach = Math.min(EDGE_REACH_PIXELS / scale, 20);
  const [nearest] = scene.edges
    .within(grown(point, reach))
    .map((edge) => ({ edge, distance: distanceTo(edge, x, y) }))
    .sort((a, b) => a.distance - b.distance);
  if (nearest && nearest.distance <= reach) return { value: nearest.edge.values[0] };
  return card && y < card.y + Math.max(metrics.header, 16 / scale) ? { card } : {};
}

function distanceTo({ points }: Edge, x: number, y: number): number {
  let least = Infinity;
  for (let start = 0; start + 7 < points.length; start += 6) {
    const at = (axis: number, t: number) =>
      [(1 - t) ** 3, 3 * t * (1 - t) ** 2, 3 * t * t * (1 - t), t ** 3].reduce(
        (sum, weight, step) => sum + weight * (points[start + 2 * step + axis] ?? 0),
        0,
      );
    for (let sample = 0; sample < SAMPLES; sample++) {
      const [ax, ay] = [at(0, sample / SAMPLES), at(1, sample / SAMPLES)];
      const [dx, dy] = [at(0, (sample + 1) / SAMPLES) - ax, at(1, (sample + 1) / SAMPLES) - ay];
      const along = Math.max(
        0,
        Math.min(((x - ax) * dx + (y - ay) * dy) / (dx * dx + dy * dy || 1), 1),
      );
      least = Math.min(least, Math.hypot(ax + along * dx - x, ay + along * dy - y));
    }
  }
  return least;
}
