// The list of runs.

let listed = new Map();

async function listRuns() {
  const runs = await call("page/runs");
  listed = new Map(runs.map(({ id }) => [id, listed.get(id) ?? h("li", {}, h("a", { href: `#${id}` }))]));
  for (const { id, question, status, started, waiting } of runs) {
    const link = listed.get(id).firstChild;
    const state = waiting ? "waiting for you" : status;
    link.ariaCurrent = id === currentRun() ? "page" : null;
    if (link.dataset.state === state) continue;
    link.dataset.state = state;
    const when = new Date(started * 1000).toLocaleString([], { month: "short", day: "numeric", hour: "numeric", minute: "2-digit" });
    const dot = h("i", { className: `dot ${state.split(" ")[0]}` });
    fill(link, h("span", {}, question), h("small", {}, dot, `${state} · ${when}`));
  }
  arrange($("runs"), [...listed.values()]);
  return runs;
}
