// One finding, and the manual of its rule.

function codeLine(row) {
  return html("span", "text", ...data.code[row].map(([classes, text]) => (classes ? html("span", classes, text) : text)));
}

function codePane(title, lines) {
  const rows = lines.flatMap(([lineNumber, row, ...marks], index) => {
    const role = marks[0]?.[0];
    const className = !role ? "line" : role === "cause" ? "line cause" : "line offending";
    const gap = index && lineNumber > lines[index - 1][0] + 1 ? [html("div", "line gap", html("span", "gutter", "⋮"))] : [];
    const labels = marks
      .filter(([, label]) => label)
      .map(([markRole, label, before]) => {
        const text = html("span", "text", html("span", "before", before), html("span", `label by-${markRole}`, ...prose(label)));
        return html("div", className, html("span", "gutter"), text);
      });
    return [...gap, html("div", className, html("span", "gutter", lineNumber), codeLine(row)), ...labels];
  });
  return html("div", "pane", html("div", "pane-title", title), html("div", "scroll", html("div", "code", ...rows)));
}

function cardBody(finding) {
  const columns = [];
  if (finding.sources.length) {
    columns.push(html("div", "source", ...finding.sources.map(({ title, lines }) => codePane(title, lines))));
  }
  if (finding.ptx.length) columns.push(html("div", "ptx", codePane("PTX", finding.ptx)));
  const facts = finding.facts.flatMap(([kind, text]) => [html("dt", "", kind), html("dd", "", ...prose(text))]);
  if (finding.help) facts.push(html("dt", "help", "help"), html("dd", "help", ...prose(finding.help)));
  if (finding.rule in data.manuals) {
    const link = button("link", () => showManual(finding.rule), `About ${finding.rule}`);
    facts.push(html("dt", "", "manual"), html("dd", "", link));
  }
  return html("div", "body", html("div", "columns", ...columns), ...finding.pictures.map(picture), html("dl", "", ...facts));
}

function card(finding, open) {
  const names = [...new Set(finding.kernels.map((index) => data.kernels[index].name))];
  const kernels = names.length > 3 ? `${names.slice(0, 2).join(", ")} and ${names.length - 2} more` : names.join(", ");
  const where = html(
    "span",
    "where",
    html("span", "badge", finding.severity),
    html("span", "rule", finding.rule),
    html("span", "place", finding.place),
    html("span", "kernel", kernels && `in ${kernels}`),
  );
  const element = html("details", `card ${finding.severity}`, html("summary", "", where, html("h3", "", ...prose(finding.message))));
  const fill = () => element.open && element.childElementCount === 1 && element.append(cardBody(finding));
  element.addEventListener("toggle", fill);
  element.open = open;
  fill();
  return element;
}

function manualBlock({ kind, text, lines, rows }) {
  if (kind === "code") return html("div", "scroll example", html("div", "code", ...lines.map((row) => html("div", "line", codeLine(row)))));
  if (kind === "table") {
    const tableRow = (cells, index) => html("tr", "", ...cells.map((content) => html(index ? "td" : "th", "", ...prose(content))));
    return html("table", "", ...rows.map(tableRow));
  }
  return html(kind === "heading" ? "h3" : "p", kind, ...prose(text));
}

function showManual(rule) {
  const dialog = document.getElementById("manual");
  const { summary, blocks } = data.manuals[rule];
  const head = html("div", "manual-head", html("h2", "", rule), button("link", () => dialog.close(), "Close"));
  dialog.replaceChildren(html("article", "", head, html("p", "lead", ...prose(summary)), ...blocks.map(manualBlock)));
  dialog.onclick = (event) => event.target === dialog && dialog.close();
  dialog.showModal();
}
