/** The open groups whose headers have scrolled out of the window, so that one is never lost. */
import { computed } from "@preact/signals";
import { Fragment } from "preact";
import { select } from "../core/navigation";
import { Icon } from "../widgets/Icon";
import { bringIntoView, visible } from "./camera";
import { scene } from "./state";

const MOST_STEPS = 4;

/** Their ids as one string, which stays the same for most of a pan. */
const around = computed(() => {
  const { x, y, width, height } = visible.value;
  const frames = scene.value?.cards.within({
    x: x + width / 2,
    y: y + height / 8,
    width: 0,
    height: 0,
  });
  const hidden = frames?.filter((card) => card.kind === "frame" && card.y < y - 12) ?? [];
  return hidden
    .slice(-MOST_STEPS)
    .map((card) => card.id)
    .join();
});

export function Whereabouts() {
  const frames = around.value.split(",").flatMap((id) => scene.value?.byId.get(id) ?? []);
  if (!frames.length) return null;
  return (
    <nav class="trail whereabouts" aria-label="Open groups here">
      {frames.map((card, at) => (
        <Fragment key={card.id}>
          {at > 0 && <Icon name="right" />}
          <button
            type="button"
            onClick={() => {
              select(card.id);
              bringIntoView(card);
            }}
          >
            {card.title}
          </button>
        </Fragment>
      ))}
    </nav>
  );
}
