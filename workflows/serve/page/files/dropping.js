// The files of a drop, with those inside any folder.
const UNSEEN = /^(\.|~\$|__MACOSX$|Thumbs\.db$|desktop\.ini$)/;
const asPromise = (work) => new Promise(work);

export async function droppedFiles({ items, files }) {
  const entries = [...items].map((item) => item.webkitGetAsEntry()).filter(Boolean);
  if (!entries.some((entry) => entry.isDirectory)) return [...files];
  const found = (await Promise.all(entries.map(filesIn))).flat();
  return found.sort((one, other) => one.name.localeCompare(other.name, undefined, { numeric: true }));
}

async function filesIn(entry) {
  if (UNSEEN.test(entry.name)) return [];
  if (entry.isFile) return [new File([await asPromise(entry.file.bind(entry))], entry.fullPath.slice(1))];
  const [reader, inner] = [entry.createReader(), []];
  for (;;) {
    const some = await asPromise(reader.readEntries.bind(reader)); // It gives a hundred at a time.
    if (!some.length) return (await Promise.all(inner.map(filesIn))).flat();
    inner.push(...some);
  }
}
