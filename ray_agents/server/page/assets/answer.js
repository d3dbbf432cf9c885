// A run's result: the answer, its sources, and what the agents found.

function showResult(result) {
  const { citations, findings, statements } = result;
  const source = (n) => {
    const { label, quote, span, caveats } = citations[n];
    const excerpt = h("p", { className: "excerpt" }, gist(span || quote));
    const name = h("b", {}, label, caveats.map((caveat) => tag("doubted", caveat)));
    return h("li", {}, marker(citations[n]), h("div", {}, name, excerpt));
  };
  const finding = (found) => h("li", {}, found.text, markers(found, citations), " ", verdict(found), backing(found));
  const conflict = (each) => {
    const sides = paged("plain", each.findings.map((index) => findings[index]), finding);
    return h("li", {}, h("b", {}, each.heading), sides, prose(each.reason, citations));
  };
  const file = (name) => h("li", {}, saved ? name : button(name, guarded(() => saveFile(name)), { className: "link" }));

  const rows = findings.filter((found) => found.key !== null);
  const others = findings.filter((found) => found.key === null).sort((a, b) => b.agree - a.agree);
  const heading = h("h2", {}, "Answer ", faint(tally(statements)));
  fill(
    $("outcome"),
    h(
      "div", { className: "columns" },
      h("section", { id: "answer", className: "card" }, heading, prose(result.answer, citations, statements)),
      section("Sources", result.cited, () => paged("sources", result.cited, source, 10)),
    ),
    section("Warnings", result.warnings, () => paged("warnings", result.warnings, (text) => h("li", {}, text), 5)),
    section("Table", rows, () => tableOf(rows, citations)),
    section("Files", result.files, () => paged("plain", result.files, file)),
    section("Conflicts", result.conflicts, () => paged("conflicts", result.conflicts, conflict, 10)),
  );
  fill($("evidence"), section("Findings", others, () => paged("plain", others, finding)));
}

// A passage without its headings, or a table's last row.
function gist(text) {
  const row = text.split("\n").findLast((line) => line.startsWith("|"));
  return row ? row.split("|").filter((cell) => cell.trim()).join("·") : text.replace(/^(#+ .*\n+)+/, "");
}

function showDraft(draft, status) {
  const waiting = status === "running" ? "The agents are at work." : "The run stopped before it had one.";
  const text = draft?.length ? prose(draft) : h("p", { className: "faint" }, waiting);
  const title = draft?.length ? "Draft, not yet checked" : "No answer yet";
  fill($("outcome"), h("section", { className: "card" }, h("h2", {}, title), text));
  fill($("evidence"));
}

function section(title, items, content) {
  const heading = h("h2", {}, `${title} `, faint(count(items.length)));
  return items.length ? h("section", { id: title.toLowerCase() }, heading, content()) : null;
}

function tally(statements) {
  const judged = statements.filter((statement) => verdict(statement));
  const kinds = Map.groupBy(judged, ({ flag, support }) => (flag ? "⚠ flagged" : VERDICTS[support].join(" ")));
  const commonest = [...kinds].sort(([, a], [, b]) => b.length - a.length);
  return commonest.map(([kind, some]) => kind.replace(" ", ` ${count(some.length)} `)).join(" · ");
}

function backing({ agents, agree, differ, disputed }) {
  const who = agents.slice(0, 20).join(", ");
  if (disputed) return tag("doubted", agree || differ ? `${plural(agree, "agent")} for, ${count(differ)} against` : "disputed", who);
  if (agree > 1) return tag("agreed", `${count(agree)} agents agree`, who);
  return tag("", agents.length > 3 ? `from ${plural(agents.length, "agent")}` : who, who);
}

async function saveFile(name) {
  const { id } = (await call(apiRoute("/files"))).data.find((file) => file.filename === name);
  await fetchFile(name.split("/").at(-1), apiRoute(`/files/${id}/content`));
}
