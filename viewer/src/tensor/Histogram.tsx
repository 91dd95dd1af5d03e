import { useState } from "preact/hooks";
import { plural, roughly } from "../core/format";
import type { Bins } from "../core/protocol";

export function Histogram({ bins, log }: { bins: Bins; log: boolean }) {
  const { start, width, counts, whole } = bins;
  const [hovered, setHovered] = useState<number>();
  const height = log ? Math.log1p : (count: number) => count;
  const tallest = height(Math.max(...counts));
  const low = (bin: number) => roughly(start + bin * width);
  const high = (bin: number) => roughly(start + (bin + 1) * width - (whole ? 1 : 0));
  const span = (bin: number) => (low(bin) === high(bin) ? low(bin) : `${low(bin)} to ${high(bin)}`);
  const last = counts.length - 1;
  return (
    <figure class="histogram">
      <div
        role="img"
        aria-label={`Histogram from ${low(0)} to ${high(last)}`}
        onPointerLeave={() => setHovered(undefined)}
      >
        {counts.map((count, bin) => (
          <span key={bin} onPointerEnter={() => setHovered(bin)}>
            <span
              style={{ height: count ? `max(1px, ${(height(count) / tallest) * 100}%)` : "0" }}
            />
          </span>
        ))}
      </div>
      <figcaption>
        {hovered === undefined ? (
          <>
            <span>{low(0)}</span>
            <span>{high(last)}</span>
          </>
        ) : (
          <>
            <span>{span(hovered)}</span>
            <span>{plural(counts[hovered] ?? 0, "value")}</span>
          </>
        )}
      </figcaption>
    </figure>
  );
}
