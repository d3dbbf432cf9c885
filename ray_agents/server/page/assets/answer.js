// A run's result: the answer, its sources, and what the agents found.

const TAGS = new Set("p br h3 ul ol li em strong code pre blockquote table thead tbody tr th td".split(" "));
const MOST_MARKERS = 12; // of one finding

function outcomeOf(result) {
  const marker = (n) => {
    const citation = result.citations[n];
    const ariaLabel = `Source ${n}: ${citation.title}`;
    return h("button", { type: "button", className: "cite", ariaLabel, onclick: () => openQuote(citation) }, n);
  };
  const markers = ({ citations }) => [
    ...citations.slice(0, MOST_MARKERS).map(marker),
    citations.length > MOST_MARKERS && faint(` and ${count(citations.length - MOST_MARKERS)} more`),
  ];
  const cited = (text) =>
    text.split(/( ?\[\d+\])/).map((part) => {
      const n = Number(part.match(/^ ?\[(\d+)\]$/)?.[1]);
      return result.cited.includes(n) ? marker(n) : part;
    });
  const prose = (node) => {
    if (typeof node === "string") return cited(node);
    const [tag, ...children] = node;
    const isCode = tag === "code" || tag === "pre";
    return h(TAGS.has(tag) ? tag : "span", {}, isCode ? children : children.flatMap(prose));
  };
  const source = (n) => {
    const { title, quote, matched } = result.citations[n];
    const name = h("b", {}, title, matched && faint(" · matched by code"));
    return h("li", {}, marker(n), h("div", {}, name, h("p", { className: "excerpt" }, withoutHeading(quote))));
  };
  const finding = (found) => {
    const agree = found.agents.length > 1;
    const support = agree ? `${count(found.agents.length)} agents agree` : found.agents[0];
    const figures = found.unsupported_figures.join(", ");
    return h(
      "li", {}, found.text, markers(found),
      h("span", { className: agree ? "tag agreed" : "tag", title: found.agents.slice(0, 20).join(", ") }, support),
      figures && h("span", { className: "tag doubted" }, `not in the quotes: ${figures}`),
    );
  };
  const conflict = ({ about, findings }) =>
    h("li", {}, faint(`They differ in a ${about}`), list("ul", "findings", findings.map((i) => result.findings[i]), finding));

  const statements = result.findings.filter((found) => found.key === null);
  const rows = result.findings.filter((found) => found.key !== null);
  statements.sort((a, b) => b.agents.length - a.agents.length);
  return [
    ...[result.error, ...result.warnings].filter(Boolean).map((text) => h("p", { className: "warning" }, text)),
    h("section", { id: "answer", className: "card" }, h("h2", {}, "Answer"), result.answer.flatMap(prose)),
    section("Sources", result.cited, list("ol", "sources", result.cited, source)),
    section("Conflicts", result.conflicts, list("ul", "conflicts", result.conflicts, conflict)),
    section("Findings", statements, list("ul", "findings", statements, finding)),
    section("Table", rows, tableOf(rows, markers)),
    section("Files", result.files, list("ul", "files", result.files, (name) => h("li", {}, name))),
  ].filter(Boolean);
}

const withoutHeading = (quote) => quote.replace(/^(#+ .*\n+)+/, "");

function section(title, items, content) {
  const heading = h("h2", {}, `${title} `, faint(count(items.length)));
  return items.length ? h("section", { id: title.toLowerCase() }, heading, content) : null;
}

function list(tag, className, items, render) {
  const element = h(tag, { className });
  return [element, paged(element, items, render)];
}

function tableOf(rows, markers) {
  const names = [...new Set(rows.flatMap((row) => Object.keys(row.fields)))].slice(0, 50);
  const cell = (value) => h("td", {}, typeof value === "string" ? value : JSON.stringify(value ?? undefined));
  const cells = (row) => names.map((name) => cell(Object.hasOwn(row.fields, name) ? row.fields[name] : null));
  const line = (row) => h("tr", {}, cell(row.key), cells(row), cell(row.agents.length), h("td", {}, markers(row)));
  const head = h("thead", {}, h("tr", {}, ["Key", ...names, "Agents", "Sources"].map((name) => h("th", {}, name))));
  const body = h("tbody");
  return [h("div", { className: "scroll", tabIndex: 0 }, h("table", {}, head, body)), paged(body, rows, line)];
}

function openQuote({ n, title, url, quote, matched, around }) {
  const [before, after] = around ?? ["", ""];
  const mark = h("mark", {}, quote);
  const address = /^https?:\/\//i.test(url) ? h("a", { href: url, target: "_blank", rel: "noreferrer" }, url) : url;
  $("source").textContent = `[${n}] ${title}`;
  $("passage").replaceChildren(
    h("p", { className: "faint" }, address),
    matched ? h("p", { className: "warning" }, "The model cited nothing, so code chose this passage by its words.") : "",
    h("blockquote", { className: "text", tabIndex: 0 }, before, mark, after),
  );
  $("quote").showModal();
  mark.scrollIntoView({ block: "center" });
}
