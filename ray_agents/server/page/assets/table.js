// The rows that a run recorded. Only one page of them is ever drawn.

const PAGE_ROWS = 50;
const collator = new Intl.Collator(undefined, { numeric: true, sensitivity: "base" });
const cellText = (value) => (typeof value === "string" ? value : (JSON.stringify(value ?? undefined) ?? ""));
const searchable = (text) => text.normalize("NFKD").replace(/\p{M}/gu, "").toLowerCase();

// Figures sort by their value, also when written as "$1,200.50", "(35)", "4%" or "2.1 billion".
function figureIn(text) {
  const [, open, digits, scale] =
    text.match(/^\p{Sc}?\s*([(−-]?)\p{Sc}?\s*(\d{1,3}(?:,\d{3})+(?:\.\d+)?|\d+(?:\.\d+)?)\)?\s*([\p{L}%]*)\)?$/u) ?? [];
  const power = { thousand: 3, million: 6, billion: 9, bn: 9, trillion: 12 }[scale?.toLowerCase()] ?? 0;
  return digits && Number(digits.replaceAll(",", "")) * 10 ** power * (open ? -1 : 1);
}

// Figures come first and empty cells last, whichever way the column is sorted.
function sortedBy(lines, column, direction) {
  const keyed = lines.map((line) => {
    const text = line.cells[column];
    const figure = figureIn(text.trim());
    return { line, text, figure, rank: figure !== undefined ? 0 : text ? 1 : 2 };
  });
  const order = (a, b) => (a.rank ? collator.compare(a.text, b.text) : a.figure - b.figure);
  return keyed.sort((a, b) => a.rank - b.rank || direction * order(a, b)).map(({ line }) => line);
}

function tableOf(rows, citations) {
  const names = [...new Set(rows.flatMap((row) => Object.keys(row.fields)))];
  let lines = rows.map((row) => {
    const values = names.map((name) => (Object.hasOwn(row.fields, name) ? row.fields[name] : null));
    const sources = row.citations.map(({ n }) => citations[n].label).join("; ");
    const cells = [...[row.key, ...values].map(cellText), sources, row.flag || (row.disputed ? "disputed" : "")];
    return { row, cells, text: searchable(cells.join("\n")) };
  });
  let first = 0;

  const draw = ({ row, cells }) =>
    h(
      "tr", {},
      h("th", { scope: "row" }, cells[0]),
      cells.slice(1, -2).map((text) => h("td", {}, text)),
      h("td", { className: "cited" }, markers(row, citations), " ", faint(citations[row.citations[0]?.n]?.label)),
      h("td", {}, verdict(row), row.disputed && tag("doubted", "disputed")),
    );
  function show(from = 0) {
    const words = searchable(search.value).split(/\s+/);
    const wanted = ({ cells, text }) => (!flagged.checked || cells.at(-1)) && words.every((word) => text.includes(word));
    const matching = lines.filter(wanted);
    if (from < 0 || (from && from >= matching.length)) return;
    const shown = matching.slice((first = from), from + PAGE_ROWS);
    fill(body, shown.map(draw));
    const range = `Rows ${count(from + 1)} to ${count(from + shown.length)} of ${count(matching.length)}`;
    setText(position, shown.length ? range : "No row matches.");
    back.hidden = on.hidden = matching.length <= PAGE_ROWS;
    back.ariaDisabled = from === 0;
    on.ariaDisabled = from + PAGE_ROWS >= matching.length;
  }
  function sort(column) {
    const descending = headers[column].ariaSort === "ascending";
    for (const header of headers) header.ariaSort = null;
    headers[column].ariaSort = descending ? "descending" : "ascending";
    lines = sortedBy(lines, column, descending ? -1 : 1);
    show();
  }

  const header = (name, column) => h("th", { scope: "col" }, button(name, () => sort(column)));
  const headers = ["Key", ...names, "Sources", "Flags"].map(header);
  const body = h("tbody");
  const search = h("input", { type: "search", ariaLabel: "Search the table", placeholder: "Search", oninput: () => show() });
  const flagged = h("input", { type: "checkbox", onchange: () => show() });
  const position = h("span", { className: "faint", role: "status" });
  const back = button("‹", () => show(first - PAGE_ROWS), { ariaLabel: "Previous rows" });
  const on = button("›", () => show(first + PAGE_ROWS), { ariaLabel: "Next rows" });
  show();
  return [
    h("div", { className: "line" }, search, h("label", {}, flagged, " Only flagged"), tableDownloads()),
    scrolling(h("table", {}, h("thead", {}, h("tr", {}, headers)), body)),
    h("div", { className: "line" }, back, position, on),
  ];
}

function tableDownloads() {
  if (saved) return button("Download CSV", () => download(`${saved.id}.csv`, new Blob(["\ufeff", saved.csv])));
  return [button("Download CSV", guarded(() => saveAs("csv"))), button("Download Excel", guarded(() => saveAs("xlsx")))];
}
