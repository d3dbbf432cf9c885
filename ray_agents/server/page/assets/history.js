// One agent: its budget, and all that it searched for, read, heard and said.

class AgentHistory {
  entries = 0;
  loading = Promise.resolve();
  queued = false;

  constructor(agent) {
    this.id = agent.id;
    this.list = h("ol", { className: "history" });
    this.problem = h("p", { className: "problem", role: "alert" });
    setText($("agent-title"), agent.id);
    fill($("agent-body"), (this.facts = h("div")), this.problem, this.list);
    $("agent").showModal();
    this.update(agent);
  }

  update(agent) {
    const { usage, limits, context } = agent;
    const compactions = context.filter((size) => size === null).length;
    const parent = agent.parent && `started by ${agent.parent}`;
    const about = [agent.role, parent, doing(agent), plural(compactions, "compaction"), agent.place];
    fill(
      this.facts,
      h("p", { className: "faint" }, about.filter(Boolean).join(" · ")),
      h(
        "div", { className: "bars" },
        bar("Steps", usage.steps, limits.max_steps),
        bar("Tool calls", usage.tool_calls, limits.max_tool_calls),
        bar("Cost", spent(usage), limits.max_cost, dollars, unconfirmed(usage)),
        bar("Context", context.findLast(Boolean) ?? 0, agent.window),
        contextChart(context),
      ),
    );
    if (this.queued) return;
    this.queued = true;
    this.loading = this.loading.then(() => this.load(agent)).catch((error) => report(error, this.problem));
  }

  async load(agent) {
    this.queued = false;
    const query = new URLSearchParams({ agent: this.id, after: this.entries });
    const left = [{ title: "Task", text: agent.task }, { title: "The rest", text: "A saved page has only some agents' histories." }];
    const entries = saved ? (saved.histories[this.id] ?? left) : await call(pageRoute(`/history?${query}`));
    this.entries += entries.length;
    this.list.append(...entries.map(historyEntry));
  }
}

function historyEntry({ title, text, failed, prose: tree, citations, read = [], arguments: given = {} }) {
  const argument = ([name, value]) =>
    value.includes("\n") ? h("pre", {}, value) : h("p", {}, faint(`${name}: `), value);
  const passage = (citation) => h("li", {}, marker(citation), " ", citation.label);
  const body = text && h("p", { className: failed ? "text warning" : "text" }, text);
  return h(
    "li", {},
    h("h3", {}, title),
    Object.entries(given).map(argument),
    text?.length > 600 ? h("details", {}, h("summary", {}, `${text.slice(0, 120)}…`), body) : body,
    tree && prose(tree, citations),
    read.length > 0 && paged("plain", read, passage, 10),
  );
}

// The context's size at each step. A line across it marks a compaction.
function contextChart(context) {
  const svg = (name, attributes) => {
    const element = document.createElementNS("http://www.w3.org/2000/svg", name);
    for (const [key, value] of Object.entries(attributes)) element.setAttribute(key, value);
    return element;
  };
  const peak = Math.max(1, ...context);
  const area = context.map((size, x) => `V${100 - (100 * size) / peak}H${x + 1}`);
  const cuts = context.map((size, x) => (size === null ? `M${x + 0.5} 0V100` : ""));
  const box = `0 0 ${Math.max(8, context.length)} 100`;
  const chart = svg("svg", { viewBox: box, preserveAspectRatio: "none", role: "img", class: "context" });
  chart.append(
    Object.assign(svg("title", {}), { textContent: `Context at each step: up to ${plural(peak, "token")}` }),
    svg("path", { d: `M0 100${area.join("")}V100Z` }),
    svg("path", { d: cuts.join(""), class: "cut" }),
  );
  return chart;
}
