// A model's Markdown, from the tree that outcome.py makes of it, with each statement's verdict.

const TAGS = new Set("p br hr ul ol li em strong s code pre blockquote table tr th td".split(" "));
const VERDICTS = {
  supported: ["✓", "supported"],
  partial: ["◐", "partly supported"],
  unsupported: ["!", "not supported"],
  contradicted: ["✕", "contradicted"],
  unchecked: ["?", "could not be checked"],
};

// A flag is always spelled out. Any other verdict is a sign, unless it is wanted `inWords`.
function verdict({ support, flag, citations }, inWords = false) {
  const [sign, words] = VERDICTS[support];
  if (flag) return tag("verdict doubted", `⚠\u00a0${support === "contradicted" ? "Contradicted: " : ""}${flag}`);
  if (support === "unchecked" && !citations.length) return null; // such as a line that leads into a list
  if (inWords) return tag(`verdict ${support}`, `${sign}\u00a0${words}`);
  return h("span", { className: `verdict sign ${support}`, role: "img", ariaLabel: words, title: words }, sign);
}

function prose(nodes, citations = {}, statements = []) {
  const unplaced = new Set(statements);
  let current = {}; // a statement is only known at its end, after its markers

  function draw(node) {
    if (typeof node === "string") return node;
    const [name, value, ...children] = node;
    if (name === "cite") {
      const holder = current;
      return marker(citations[value], () => holder.statement);
    }
    if (name === "mark") {
      const statement = (current.statement = statements[value]);
      current = {};
      unplaced.delete(statement);
      return verdict(statement);
    }
    if (name === "nobr") return h("span", { className: "nobr" }, children.map(draw));
    const content = unbroken(children).map(draw);
    if (/^h\d$/.test(name)) return h(name < "h3" ? "h3" : "h4", {}, content);
    if (name === "a") return h("a", { href: value, target: "_blank", rel: "noreferrer" }, content);
    const element = h(TAGS.has(name) ? name : "span", {}, content);
    if (name === "ol" && value) element.start = value;
    if (name === "th" || name === "td") element.style.textAlign = value;
    return name === "table" ? scrolling(element) : element;
  }

  const blocks = nodes.map(draw);
  for (const block of blocks) block.dir = "auto";
  // Those of an answer that is data have no place in its text.
  const rest = [...unplaced].filter((statement) => statement.flag || statement.citations.length);
  const item = (statement) => h("li", {}, statement.text, markers(statement, citations), " ", verdict(statement));
  return h("div", { className: "prose" }, blocks, rest.length > 0 && paged("plain", rest, item));
}

// Binds a marker to the full stop after it, and a verdict to both, so that neither starts a line.
function unbroken(nodes) {
  const bound = [];
  nodes.forEach((node, i) => {
    if (/^[.,;:]$/.test(node) && bound.at(-1)?.[0] === "cite") bound.push(["nobr", "", bound.pop(), node]);
    else bound.push(node === " " && nodes[i + 1]?.[0] === "mark" ? "\u00a0" : node);
  });
  return bound;
}

const MOST_MARKERS = 12; // of one finding

function markers(claim, citations) {
  const more = claim.citations.length - MOST_MARKERS;
  return [
    claim.citations.slice(0, MOST_MARKERS).map(({ n }) => marker(citations[n], () => claim)),
    more > 0 && faint(` and ${count(more)} more`),
  ];
}
