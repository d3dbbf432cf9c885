// The tree of agents: who worked when, at what cost, and what each added.

const AGENTS_AT_FIRST = 25;

class Team {
  agents = new Map();
  rows = new Map();
  contributions = {};
  limit = AGENTS_AT_FIRST;
  history = null;

  constructor() {
    fill($("agents"));
    fill($("waves"));
    $("filter").value = "";
    $("filter").oninput = $("order").onchange = () => this.arrange();
    $("more-agents").onclick = () => {
      const next = this.limit;
      this.limit *= 4;
      this.arrange();
      $("agents").children[next].firstChild.focus();
    };
  }

  update({ agents, elapsed, result }) {
    for (const change of agents) {
      const agent = { ...this.agents.get(change.id), ...change, text: null };
      this.agents.set(agent.id, agent);
      if (this.rows.has(agent.id)) this.fillRow(agent);
      if ($("agent").open && this.history?.id === agent.id) this.history.update(agent);
    }
    this.elapsed = elapsed;
    $("agents").style.setProperty("--now", elapsed || 1);
    setText($("elapsed"), duration(elapsed));
    if (result) {
      this.contributions = result.contributions;
      for (const id of this.rows.keys()) this.fillRow(this.agents.get(id));
      if (result.waves.length > 1) fill($("waves"), result.waves.map(waveItem));
    }
    $("team").classList.toggle("measured", Object.keys(this.contributions).length > 0);
    if (agents.length) this.arrange();
  }

  get troubled() {
    return [...this.agents.values()].filter((agent) => agent.trouble);
  }

  arrange() {
    const all = [...this.agents.values()];
    const wanted = searchable($("filter").value.trim());
    const about = (a) => (a.text ??= searchable([a.id, a.status, a.stopped, a.error, a.task, a.report, ...a.actions].join("\n")));
    const measure = {
      cost: (agent) => spent(agent.usage),
      time: (agent) => (agent.ended ?? this.elapsed) - (agent.began ?? this.elapsed),
      added: (agent) => this.contributions[agent.id]?.unique_findings ?? -1,
    }[$("order").value];
    const matching = this.inTreeOrder().filter((agent) => !wanted || about(agent).includes(wanted));
    if (measure) matching.sort((a, b) => measure(b) - measure(a));
    const shown = matching.slice(0, this.limit);
    const earlier = this.rows;
    this.rows = new Map(shown.map(({ id }) => [id, earlier.get(id) ?? this.newRow(id)]));
    for (const agent of shown) if (!earlier.has(agent.id)) this.fillRow(agent);
    arrange($("agents"), [...this.rows.values()]);

    const statuses = Map.groupBy(all, (agent) => agent.status);
    setText($("census"), [...statuses].map(([status, some]) => `${count(some.length)} ${status}`).join(", "));
    $("finder").hidden = all.length < 8;
    $("more-agents").hidden = matching.length <= this.limit;
    setText($("more-agents"), `Show more (${count(matching.length - shown.length)} left)`);
    const running = (statuses.get("running") ?? []).slice(0, AGENTS_AT_FIRST);
    if (document.activeElement !== $("to")) fill($("listeners"), running.map(({ id }) => h("option", { value: id })));
  }

  inTreeOrder() {
    const children = Map.groupBy(this.agents.values(), (agent) => agent.parent);
    const under = (id) => (children.get(id) ?? []).flatMap((agent) => [agent, ...under(agent.id)]);
    return under(null);
  }

  depth(id) {
    const { parent } = this.agents.get(id);
    return parent ? this.depth(parent) + 1 : 0;
  }

  newRow(id) {
    const open = () => (this.history = new AgentHistory(this.agents.get(id)));
    const row = h("li", {}, button("", open, { className: "agent" }));
    row.style.setProperty("--depth", this.depth(id));
    return row;
  }

  fillRow(agent) {
    const { id, status, began, ended, usage } = agent;
    const when = `From ${duration(began ?? 0)}${ended === null ? "" : ` to ${duration(ended)}`}`;
    const span = h("i", { className: status, role: "img", ariaLabel: when, title: when });
    span.style.setProperty("--began", began);
    span.style.setProperty("--ended", ended ?? "var(--now)");
    fill(
      this.rows.get(id).firstChild,
      h("b", {}, h("i", { className: `dot ${status}`, role: "img", ariaLabel: status }), id),
      h("span", { className: "doing" }, doing(agent)),
      h("span", { className: "track" }, began !== null && span),
      h("span", { className: "cost", title: unconfirmed(usage) }, dollars(spent(usage)), unconfirmed(usage) && "+"),
      h("span", { className: "added" }, this.contributions[id] && added(this.contributions[id])),
    );
  }
}

function doing({ status, error, stopped, trouble, action }) {
  if (stopped) return error ?? stopped;
  if (trouble) return `retrying: ${trouble}`;
  return { waiting: "waiting for you", queued: "queued" }[status] ?? action ?? "waiting for the model";
}

const added = ({ findings, unique_findings }) => `${plural(findings, "finding")}, ${count(unique_findings)} unique`;

function waveItem(wave, index) {
  const brought = `${plural(wave.new_findings, "new finding")} and ${plural(wave.new_sources, "new source")}`;
  return h("li", {}, `Wave ${index + 1}: ${plural(wave.agents.length, "agent")} brought ${brought}, for ${dollars(wave.cost_usd)}.`);
}
