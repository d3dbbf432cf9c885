// One run on the screen. It takes the updates that view.py makes.

function showRun(isLive) {
  const team = new Team();
  $("outcome").replaceChildren();
  $("delivery").textContent = "";
  return (update) => {
    const { usage, limits, result, status } = update;
    const stopped = result && !["answered", status].includes(result.stop_reason) ? ` (${result.stop_reason})` : "";
    document.title = `${update.question.slice(0, 60)} · ray-agents`;
    setText($("title"), update.question);
    setText($("status"), status + stopped);
    setText($("facts"), `${update.effort} · ${update.model} · run ${update.id}`);
    $("status").className = `tag ${status}`;
    $("budget").replaceChildren(
      bar("Cost", usage.cost_usd, limits.max_cost, dollars),
      bar("Time", update.seconds, limits.timeout, duration),
      bar("Steps", usage.steps),
      bar("Tool calls", usage.tool_calls),
      bar("Tokens", usage.input_tokens + usage.output_tokens),
    );
    $("steer").hidden = !(isLive && status === "running");
    team.update(update);
    $("outcome").replaceChildren(...(result ? outcomeOf(result) : [unfinished(update)]));
    $("run").hidden = false;
  };
}

// Setting the same text again would drop a selection, and make a screen reader repeat it.
function setText(element, text) {
  if (element.textContent !== text) element.textContent = text;
}

function unfinished({ status, draft, id }) {
  const waiting = status === "running" ? "The agents are at work." : `To carry on: ray-agents resume ${id}`;
  const text = h("p", { className: draft ? "text" : "faint" }, draft || waiting);
  return h("section", { className: "card" }, h("h2", {}, draft ? "Draft" : "No answer yet"), text);
}
