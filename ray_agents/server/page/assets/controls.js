// What can be done with a run: steer, cancel, resume, follow up, save and delete.

function offerControls({ status, result }) {
  const running = status === "running";
  $("steer").hidden = $("cancel").hidden = !running;
  $("resume").hidden = !["failed", "interrupted"].includes(status);
  $("delete").hidden = running;
  $("save").hidden = $("follow").hidden = !result;
}

const saveAs = (format) =>
  fetchFile(`${currentRun()}${format === "page" ? "-page.html" : `.${format}`}`, pageRoute(`/export?format=${format}`));

function connectControls() {
  $("steer").onsubmit = guarded(async () => {
    const text = $("note").value;
    const { reply } = await call(pageRoute("/messages"), { text, to: $("to").value.trim() || null });
    if (reply.startsWith("Undelivered")) fill(sentItem(), h("q", {}, text), tag("failed", reply.replace("Undelivered", "Not delivered")));
    else $("note").value = "";
  });
  $("cancel").onclick = guarded(() => confirm("Stop this run for good? What it has found is kept.") && call(apiRoute("/cancel"), {}));
  $("resume").onclick = guarded(async () => {
    await call(pageRoute("/resume"), {});
    navigate();
  });
  $("save").onsubmit = guarded(() => saveAs($("format").value));
  $("follow").onclick = guarded(() => offerQuestion({ id: currentRun(), question: $("title").textContent }));
  $("delete").onclick = guarded(async () => {
    if (!confirm("Delete this run, with its answer and history? That cannot be undone.")) return;
    await request(apiRoute(), { method: "DELETE" });
    location.hash = "";
  });
}
