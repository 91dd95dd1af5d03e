import { useLayoutEffect, useRef } from "preact/hooks";
import { useAnswer } from "../core/answer";
import { roughly, whole } from "../core/format";
import type { Heat, RegionQuestion } from "../core/protocol";
import { theme } from "../core/theme";
import { Waiting } from "../widgets/Waiting";

type Rgb = [number, number, number];

/** Negative, zero and positive. Blue and orange stay apart for colour-blind readers. */
const RAMPS: Record<"light" | "dark", [Rgb, Rgb, Rgb]> = {
  light: [
    [24, 78, 180],
    [250, 250, 250],
    [204, 72, 8],
  ],
  dark: [
    [96, 165, 255],
    [22, 25, 31],
    [255, 150, 64],
  ],
};
const NAN: Rgb = [230, 0, 200];
const INF: Rgb = [0, 180, 90];
const css = (colour: Rgb) => `rgb(${colour.join(" ")})`;

interface Props {
  asked: RegionQuestion;
  /** Takes the position, in C order, of the first element under a click. */
  onPick: (flat: number) => void;
}

export function HeatMap({ asked, onPick }: Props) {
  const answer = useAnswer("heatMap", asked);
  const heat = answer.busy || answer.cancelled ? undefined : answer.value;
  if (!heat) return <Waiting answer={answer} label="Drawing the heat map" />;
  return heat.rows ? <Picture heat={heat} onPick={onPick} /> : null;
}

function Picture({ heat, onPick }: { heat: Heat; onPick: Props["onPick"] }) {
  const canvas = useRef<HTMLCanvasElement>(null);
  const ramp = RAMPS[theme.value];
  const { rows, columns, width, height, peak } = heat;
  useLayoutEffect(
    () => canvas.current?.getContext("2d")?.putImageData(pixels(heat, ramp), 0, 0),
    [heat, ramp],
  );
  const pick = ({ offsetX, offsetY }: MouseEvent) => {
    const { clientWidth = 1, clientHeight = 1 } = canvas.current ?? {};
    const first = (share: number, cells: number, total: number) =>
      Math.ceil((Math.min(Math.floor(share * cells), cells - 1) * total) / cells);
    onPick(
      first(offsetY / clientHeight, height, rows) * columns +
        first(offsetX / clientWidth, width, columns),
    );
  };
  return (
    <figure class="heat">
      <canvas
        ref={canvas}
        role="img"
        aria-label="Heat map"
        width={width}
        height={height}
        style={{ aspectRatio: String(Math.min(Math.max(columns / rows, 1.6), 12)) }}
        onClick={pick}
      />
      <figcaption>
        <span>{roughly(-peak)}</span>
        <span
          class="ramp"
          style={{ background: `linear-gradient(90deg, ${ramp.map(css).join()})` }}
        />
        <span>{roughly(peak)}</span>
        <span class="gap" />
        <span class="swatch" style={{ background: css(NAN) }} /> NaN
        <span class="swatch" style={{ background: css(INF) }} /> Inf
      </figcaption>
      <p class="small">
        Drawn as {whole(rows)}×{whole(columns)}.
        {(rows > height || columns > width) && " Each pixel is the extreme of its part."}
      </p>
    </figure>
  );
}

function pixels(heat: Heat, [negative, zero, positive]: [Rgb, Rgb, Rgb]): ImageData {
  const bytes = Uint8Array.from(atob(heat.cells), (each) => each.charCodeAt(0));
  const cells = new DataView(bytes.buffer);
  const image = new ImageData(heat.width, heat.height);
  for (let at = 0; at < bytes.length; at += 4) {
    const value = cells.getFloat32(at, true);
    const finite = Number.isFinite(value);
    const end = finite ? (value < 0 ? negative : positive) : Number.isNaN(value) ? NAN : INF;
    // The curve keeps one outlier from washing out everything else.
    const mix = finite ? Math.abs(value) ** 0.7 : 1;
    zero.forEach((from, band) => (image.data[at + band] = from + ((end[band] ?? 0) - from) * mix));
    image.data[at + 3] = 255;
  }
  return image;
}
