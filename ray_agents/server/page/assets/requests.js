// Tool calls that wait for approval, and questions that wait for an answer.

class Requests {
  forms = new Map(); // kept between updates, or what is being typed would be lost

  update(requests) {
    const shown = requests.slice(0, 20);
    this.forms = new Map(shown.map((each) => [each.id, this.forms.get(each.id) ?? requestForm(each)]));
    arrange($("requests"), [...this.forms.values()]);
  }
}

function requestForm({ id, agent, kind, tool, question, arguments: given }) {
  const problem = h("p", { className: "problem", role: "alert" });
  const field = (label, control) => h("label", { className: "field" }, label, control);
  const reply = (decide) =>
    guarded(async () => {
      await call(apiRoute(`/input_requests/${id}`), decide());
      $("title").focus();
    }, problem);
  const form = (title, onsubmit, ...content) =>
    h("form", { className: "card request", onsubmit }, h("h2", {}, title), content, problem);
  const main = (label) => h("button", { className: "main" }, label);

  if (kind === "question") {
    const text = h("textarea", { rows: 2, required: true });
    return form(
      `${agent} asks`,
      reply(() => ({ decision: "answer", text: text.value })),
      field(question, text),
      h("div", { className: "line" }, main("Answer"), button("Skip", reply(() => ({ decision: "deny" })))),
    );
  }

  const inputs = Object.entries(given).map(([name, value]) => {
    const isText = typeof value === "string";
    const text = isText ? value : JSON.stringify(value, null, 2);
    const input = h("textarea", { value: text, rows: Math.min(10, text.split("\n").length + (text.length > 90)) });
    return { name, input, original: input.value, read: () => (isText ? input.value : parsed(name, input.value)) };
  });
  const approval = () => {
    const edits = inputs.filter(({ input, original }) => input.value !== original).map(({ name, read }) => [name, read()]);
    return { decision: "approve", arguments: edits.length ? { ...given, ...Object.fromEntries(edits) } : null };
  };
  const reason = h("input", { ariaLabel: "Reason for denying", placeholder: "Reason, if you deny it" });
  const deny = button("Deny", reply(() => ({ decision: "deny", text: reason.value })), { className: "danger" });
  reason.onkeydown = (event) => event.key === "Enter" && (event.preventDefault(), deny.click()); // and not approve
  return form(
    `${agent} wants to call ${tool}`,
    reply(approval),
    inputs.map(({ name, input }) => field(name, input)),
    h("div", { className: "line" }, main("Approve"), reason, deny),
  );
}

function parsed(name, text) {
  try {
    return JSON.parse(text);
  } catch {
    throw new Error(`${name} must stay JSON, such as 12, true or ["a", "b"].`);
  }
}
