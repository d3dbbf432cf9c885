// Messages among the agents, and what became of each that the reader sent.

const KEPT_MESSAGES = 300;

class Messages {
  own = new Map(); // by their key. A message to all is one mail for each agent, whose id extends that key
  total = 0;

  constructor() {
    fill($("messages"));
    fill($("sent"));
  }

  update({ messages, receipts }) {
    const changed = new Set();
    const keyOf = (id) => id.split("/").slice(0, 2).join("/");
    for (const { id, from, to, text } of messages) {
      if (from !== "user") continue;
      if (!this.own.has(keyOf(id))) this.own.set(keyOf(id), { text, copies: new Map(), item: sentItem() });
      this.own.get(keyOf(id)).copies.set(id, { to, state: "sent" });
      changed.add(this.own.get(keyOf(id)));
    }
    for (const [id, state] of Object.entries(receipts)) {
      const message = this.own.get(keyOf(id));
      if (!message?.copies.has(id)) continue;
      message.copies.get(id).state = state;
      changed.add(message);
    }
    for (const { item, text, copies } of changed) fill(item, h("q", {}, text), delivery([...copies.values()]));

    $("messages").prepend(...messages.slice(-KEPT_MESSAGES).reverse().map(messageItem));
    while ($("messages").children.length > KEPT_MESSAGES) $("messages").lastChild.remove();
    this.total += messages.length;
    setText($("mail-count"), `${this.total > KEPT_MESSAGES ? `the last ${KEPT_MESSAGES} of ` : ""}${count(this.total)}`);
    $("mail").hidden = !this.total;
  }
}

const sentItem = () => $("sent").appendChild(h("li"));

function delivery(copies) {
  return [...Map.groupBy(copies, (copy) => copy.state)].map(([state, some]) => {
    const who = some.length > 3 ? plural(some.length, "agent") : some.map((copy) => copy.to).join(", ");
    if (state === "returned") return tag("failed", `Not delivered: ${who} ended before reading it`);
    return state === "read" ? tag("completed", `Read by ${who}`) : tag("", `Sent to ${who}, not yet read`);
  });
}

function messageItem(message) {
  const kind = message.kind === "message" ? "" : `${message.kind} · `;
  const heading = [h("b", {}, `${message.from} → ${message.to} `), faint(kind, duration(message.seconds))];
  return h("li", {}, heading, h("p", { className: "text" }, message.text));
}
