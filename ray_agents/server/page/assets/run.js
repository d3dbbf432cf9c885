// One run on the screen. It takes the updates that view.py makes.

function showRun() {
  const [team, messages, requests] = [new Team(), new Messages(), new Requests()];
  let draft, lastNotice, drawn;
  return (update) => {
    const { usage, limits, result, status } = update;
    team.update(update);
    messages.update(update);
    requests.update(saved || status !== "running" ? [] : update.requests);

    const troubled = status === "running" ? team.troubled : [];
    const state = stateOf(update, troubled);
    document.title = `${update.question.slice(0, 60)} · ray-agents`;
    setText($("title"), update.question);
    setText($("status"), state);
    $("status").className = `tag ${state.split(" ")[0]}`;
    setText($("facts"), `${update.effort} · ${update.model} · run ${update.id}`);
    $("earlier").hidden = Boolean(saved) || !update.follows;
    $("earlier").href = `#${update.follows?.replace("resp_", "")}`;
    fill(
      $("budget"),
      bar("Cost", spent(usage), limits.max_cost, dollars, unconfirmed(usage)),
      bar("Time", update.seconds, limits.timeout, duration),
      bar("Steps", usage.steps),
      bar("Tool calls", usage.tool_calls),
      bar("Tokens", usage.input_tokens + usage.output_tokens),
    );

    const notice = noticeOf(update, troubled);
    const [headline, error] = notice ?? [];
    if (JSON.stringify(notice) !== lastNotice) fill($("notice"), headline && h("b", {}, headline), error && explained(error));
    lastNotice = JSON.stringify(notice);
    $("notice").className = status;

    draft = update.draft ?? draft;
    if (result) showResult(result);
    else if (update.draft || drawn !== status) showDraft(draft, status);
    drawn = status;
    if (!saved) offerControls(update);
    $("run").hidden = false;
  };
}

function stateOf({ status, result, requests }, troubled) {
  if (status === "completed" && result.stopped) return "stopped early";
  if (status !== "running") return status;
  return requests.length ? "waiting for you" : troubled.length ? "retrying" : status;
}

// A headline, and the error behind it.
function noticeOf({ status, result }, troubled) {
  const scope = troubled.length > 1 ? ` for ${count(troubled.length)} agents` : "";
  if (troubled.length) return [`A model call failed, and is being tried again${scope}.`, troubled[0].trouble];
  if (status === "failed") return ["The run failed. A resume keeps what it has paid for.", result.error];
  if (status === "interrupted") return ["The run was interrupted. A resume keeps what it has paid for."];
  if (status === "cancelled") return ["The run was cancelled. What it had found is below."];
  return result?.stopped ? [`The research ${result.stopped}, so the answer may be incomplete.`] : null;
}
