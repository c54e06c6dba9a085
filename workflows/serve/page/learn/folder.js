// A folder of documents with the table of their values, chosen or dropped.
import { fill, h, problem, t } from "../dom.js";
import { droppedFiles } from "../files/dropping.js";

export function folderChoice(me, onChange) {
  const limits = { size: me.max_upload_bytes / 2 ** 20, count: me.max_upload_files };
  const input = h("input.unseen", {
    id: "learn-folder",
    type: "file",
    webkitdirectory: true,
    onchange: () => take([...input.files].filter((file) => !/^(\.|~\$)/.test(file.name))),
  });
  const zone = h("label.drop", input, t("choose_folder", "b"), t("folder_holds"));
  const chosen = h("div.facts");
  let files = [];

  function take(found) {
    const size = found.reduce((sum, file) => sum + file.size, 0);
    const isTooMuch = found.length > limits.count || size > me.max_upload_bytes;
    files = isTooMuch ? [] : found;
    input.value = ""; // So that the same folder can be chosen again once its table has been mended.
    const forget = h("button.link", { type: "button", onclick: () => take([]) }, t("forget_files"));
    fill(chosen, files.length > 0 && [t("files_chosen", "span.meta", { count: files.length }), forget]);
    if (isTooMuch) fill(chosen, problem({ word: "folder_too_large", values: limits }));
    onChange();
  }

  for (const type of ["dragover", "dragleave", "drop"]) {
    zone.addEventListener(type, (event) => {
      event.preventDefault();
      zone.classList.toggle("over", type === "dragover");
      if (type === "drop") droppedFiles(event.dataTransfer).then(take, (error) => fill(chosen, problem(error)));
    });
  }

  function formWith(options) {
    const form = new FormData();
    for (const [name, value] of Object.entries(options)) form.append(name, value);
    for (const file of files) form.append("file", file, file.webkitRelativePath || file.name);
    return form;
  }

  return { element: h("div.stack", zone, chosen), files: () => files, clear: () => take([]), formWith };
}
