/** Open dropped or picked files, by sending them to the server. */
import { startOver } from "../core/route";
import { call, messageOf, sendFile } from "../core/server";
import { perform } from "../core/tasks";

type Named = [path: string, file: File];

/** With `before`, the id of an open model, the files are compared with that. */
function open(label: string, gathering: Promise<Named[]>, before?: string): void {
  perform(`Opening ${label}`, async (signal, onProgress) => {
    const files = await gathering;
    const total = files.reduce((sum, [, file]) => sum + file.size, 0) || 1;
    const id = await call<string>("library/begin", {});
    try {
      let sent = 0;
      for (const [path, file] of files) {
        signal.throwIfAborted();
        const address = `uploads/${id}?name=${encodeURIComponent(path)}`;
        await sendFile(address, file, signal, (bytes) => onProgress((sent + bytes) / total));
        sent += file.size;
      }
      onProgress();
      const model = await call<string>("library/open", { id }, { signal });
      startOver({ model, pair: before ? [before, model] : [] });
    } catch (error) {
      call("library/discard", { id }).catch(() => undefined);
      throw new Error(`Could not open ${label}: ${messageOf(error)}`, { cause: error });
    }
  });
}

const labelOf = (names: string[]) => (names.length === 1 ? names.join() : `${names.length} files`);

export function pick(what: "files" | "folder", before?: string): void {
  const input = document.createElement("input");
  input.type = "file";
  input.multiple = true;
  input.webkitdirectory = what === "folder";
  input.onchange = () => {
    const files = [...(input.files ?? [])].map<Named>((file) => [
      file.webkitRelativePath || file.name,
      file,
    ]);
    const kept = files.filter(([path]) => !path.includes("/.git/"));
    if (kept.length) open(labelOf(kept.map(([path]) => path)), Promise.resolve(kept), before);
  };
  input.click();
}

export function openDropped(dropped: DataTransfer): void {
  const items = [...dropped.items].filter((item) => item.kind === "file");
  const gathered = items.map((item): Promise<Named[]> => {
    const [entry, file] = [item.webkitGetAsEntry(), item.getAsFile()];
    return entry ? filesIn(entry) : Promise.resolve(file ? [[file.name, file]] : []);
  });
  const label = labelOf([...dropped.files].map((file) => file.name));
  open(
    label,
    Promise.all(gathered).then((lists) => lists.flat()),
  );
}

async function filesIn(root: FileSystemEntry): Promise<Named[]> {
  const files: Named[] = [];
  const entries = [root];
  for (const entry of entries) {
    if (entry.isFile) {
      const file = await new Promise<File>((...done) =>
        (entry as FileSystemFileEntry).file(...done),
      );
      files.push([entry.fullPath.slice(1), file]);
    } else if (entry.name !== ".git") {
      const reader = (entry as FileSystemDirectoryEntry).createReader();
      const next = () => new Promise<FileSystemEntry[]>((...done) => reader.readEntries(...done));
      for (let batch = await next(); batch.length; batch = await next()) entries.push(...batch);
    }
  }
  return files;
}

export function openSample(): void {
  perform("Opening the sample", async (signal) => {
    startOver({ model: await call<string>("library/sample", {}, { signal }) });
  });
}
