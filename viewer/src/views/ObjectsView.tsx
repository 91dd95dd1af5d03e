/** What the file holds besides graphs: a pickled object, a state dict, settings. */
import { useAnswer } from "../core/answer";
import { useDrawn } from "../core/model";
import type { Overview } from "../core/protocol";
import { DataTree } from "../panel/DataTree";
import { Waiting } from "../widgets/Waiting";

const PLACE = { root: "data", path: [] };

export function ObjectsView({ model }: { model: Overview }) {
  const answer = useAnswer("data", { ...PLACE, offset: 0, query: "" });
  useDrawn(Boolean(answer.value ?? answer.error));
  return (
    <div class="sheet objects">
      <h2>{model.data}</h2>
      {answer.value ? (
        <DataTree place={PLACE} first={answer.value} unfold={3} />
      ) : (
        <Waiting answer={answer} label="Reading" />
      )}
    </div>
  );
}
