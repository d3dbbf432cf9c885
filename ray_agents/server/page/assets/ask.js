// The form for a question, or for a follow-up to an `earlier` run.

async function offerQuestion(earlier) {
  const { levels, roles, plans, max_cost, max_fanout } = await call("page/choices");
  if (currentRun() !== (earlier?.id ?? "")) return; // the reader has gone elsewhere meanwhile
  const offer = (select, names, ...first) => {
    const chosen = select.value;
    fill(select, first, names.map((name) => h("option", {}, name)));
    if (names.includes(chosen)) select.value = chosen;
  };
  offer($("effort"), levels.map((level) => level.name));
  offer($("role"), roles, h("option", { value: "" }, "the usual"));
  offer($("plan"), plans, h("option", { value: "" }, "the usual"));
  $("fanout").max = max_fanout;
  $("cap").max = max_cost ?? "";
  $("effort").onchange = () => {
    const level = levels[$("effort").selectedIndex];
    const cap = Math.min(level.max_cost ?? Infinity, max_cost ?? Infinity);
    setText($("about"), level.description);
    $("cap").placeholder = Number.isFinite(cap) ? cap : "none";
    $("fanout").placeholder = Math.min(level.fanout, max_fanout) || "none";
  };
  $("effort").onchange();
  setText($("prompt"), earlier ? "What else do you want to know?" : "What should be researched?");
  fill($("follows"), earlier && ["This follows up ", h("q", {}, earlier.question), ", and is told its answer and quotes."]);
  $("ask").onsubmit = guarded(() => ask(earlier));
  $("ask").hidden = false;
  $("question").focus();
}

async function ask(earlier) {
  const number = (input) => (input.value ? Number(input.value) : null);
  const { id } = await call("v1/responses", {
    input: $("question").value,
    effort: $("effort").value,
    max_cost: number($("cap")),
    fanout: number($("fanout")),
    role: $("role").value || null,
    plan: $("plan").value || null,
    previous_response_id: earlier && `resp_${earlier.id}`,
    background: true,
  });
  $("question").value = "";
  location.hash = id.replace("resp_", "");
}

$("question").onkeydown = (event) => {
  if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) $("ask").requestSubmit();
};
