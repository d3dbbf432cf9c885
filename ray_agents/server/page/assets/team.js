// The tree of agents, and their messages.

const AGENTS_AT_FIRST = 40;
const KEPT_MESSAGES = 300;

class Team {
  agents = new Map();
  rows = new Map();
  limit = AGENTS_AT_FIRST;

  constructor() {
    $("agents").replaceChildren();
    $("messages").replaceChildren();
    $("mail").hidden = true;
    $("filter").value = "";
    $("filter").oninput = () => this.arrange();
    $("more-agents").onclick = () => {
      this.limit *= 4;
      this.arrange();
    };
  }

  update({ agents, messages }) {
    for (const agent of agents) {
      this.agents.set(agent.id, agent);
      if (this.rows.has(agent.id)) fillRow(this.rows.get(agent.id), agent);
    }
    if (agents.length) this.arrange();
    $("messages").prepend(...messages.slice(-KEPT_MESSAGES).reverse().map(messageItem));
    while ($("messages").children.length > KEPT_MESSAGES) $("messages").lastChild.remove();
    $("mail").hidden = !$("messages").children.length;
  }

  arrange() {
    const all = [...this.agents.values()];
    const wanted = $("filter").value.trim().toLowerCase();
    const matching = this.inTreeOrder().filter(([a]) => `${a.id} ${a.status}`.includes(wanted));
    const shown = matching.slice(0, this.limit);
    const ids = new Set(shown.map(([agent]) => agent.id));
    for (const [id, row] of this.rows) if (!ids.has(id) && this.rows.delete(id)) row.remove();
    // A row that stays is never moved, or it would lose the keyboard's focus.
    let next = $("agents").firstChild;
    for (const [agent, depth] of shown) {
      if (this.rows.has(agent.id)) next = this.rows.get(agent.id).nextSibling;
      else $("agents").insertBefore(this.newRow(agent, depth), next);
    }
    const statuses = Map.groupBy(all, (agent) => agent.status);
    $("census").textContent = [...statuses].map(([status, some]) => `${count(some.length)} ${status}`).join(", ");
    $("filter").hidden = all.length <= AGENTS_AT_FIRST;
    $("more-agents").hidden = matching.length <= this.limit;
    $("more-agents").textContent = `Show more (${count(matching.length - shown.length)} left)`;
    const running = (statuses.get("running") ?? []).slice(0, AGENTS_AT_FIRST);
    $("listeners").replaceChildren(...running.map((agent) => h("option", { value: agent.id })));
  }

  inTreeOrder() {
    const children = Map.groupBy(this.agents.values(), (agent) => agent.parent);
    const under = (id, depth) => (children.get(id) ?? []).flatMap((a) => [[a, depth], ...under(a.id, depth + 1)]);
    return under("user", 0);
  }

  newRow(agent, depth) {
    const row = h("details", { className: "agent" }, h("summary"), h("div"));
    row.style.marginLeft = `${depth * 1.1}rem`;
    row.ontoggle = () => fillRow(row, this.agents.get(agent.id));
    this.rows.set(agent.id, row);
    return fillRow(row, agent);
  }
}

function fillRow(row, agent) {
  const { usage, limits } = agent;
  const doing = agent.error ?? agent.stop_reason ?? agent.action ?? (agent.pid ? "thinking" : "queued");
  row.firstChild.replaceChildren(
    h("i", { className: `dot ${agent.status}`, role: "img", ariaLabel: agent.status }),
    h("b", {}, agent.id),
    h("span", { className: "doing" }, doing),
    contextChart(agent),
    faint(dollars(usage.cost_usd)),
  );
  if (!row.open) return row;
  const compactions = agent.context.filter((size) => size === null).length;
  const bars = [
    bar("Steps", usage.steps, limits.max_steps),
    bar("Tool calls", usage.tool_calls, limits.max_tool_calls),
    bar("Cost", usage.cost_usd, limits.max_cost, dollars),
    bar("Context", agent.context.findLast(Boolean) ?? 0, agent.window),
  ];
  const place = agent.pid ? ` · process ${agent.pid} on ${agent.node.slice(0, 12)}` : "";
  row.lastChild.replaceChildren(
    h("p", { className: "text" }, agent.task),
    agent.error ? h("p", { className: "warning" }, agent.error) : "",
    h("div", { className: "bars" }, bars),
    h("p", { className: "faint" }, `${agent.role} · ${plural(compactions, "compaction")}${place}`),
  );
  return row;
}

// The context's size at each step. A line across it marks a compaction.
function contextChart({ context }) {
  const svg = (tag, attributes) => {
    const element = document.createElementNS("http://www.w3.org/2000/svg", tag);
    for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
    return element;
  };
  const peak = Math.max(1, ...context);
  const area = context.map((size, x) => (size ? `V${100 - (100 * size) / peak}H${x + 1}` : `V100H${x + 1}`));
  const cuts = context.map((size, x) => (size === null ? `M${x + 0.5} 0V100` : ""));
  const label = `Context: up to ${plural(Math.max(0, ...context), "token")}`;
  const box = `0 0 ${Math.max(8, context.length)} 100`;
  const chart = svg("svg", { viewBox: box, preserveAspectRatio: "none", role: "img" });
  chart.append(
    Object.assign(svg("title", {}), { textContent: label }),
    svg("path", { d: `M0 100${area.join("")}V100Z` }),
    svg("path", { d: cuts.join(""), class: "cut" }),
  );
  return chart;
}

function messageItem(message) {
  const kind = message.kind === "message" ? "" : `${message.kind} · `;
  const heading = [h("b", {}, `${message.from} → ${message.to} `), faint(kind, duration(message.seconds))];
  return h("li", {}, heading, h("p", { className: "text" }, message.text));
}
