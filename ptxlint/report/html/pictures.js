// The evidence, drawn. A picture's `lanes` has an entry for each lane of one warp, null where the lane is idle.

const WARP = 32;
const CELL_HEIGHT = 19;
const LANE_TOP = 1;

/** The measures of a drawing. A phone gets narrow cells with their numbers above and below, so the whole warp fits. */
function layout() {
  const isCompact = phone.matches;
  const [pitch, cellWidth, left, right] = isCompact ? [9, 8, 42, 4] : [22, 19, 56, 64];
  const columnLeft = (column) => left + column * pitch;
  return {
    isCompact,
    pitch,
    cellWidth,
    left,
    width: columnLeft(WARP) + right,
    targetTop: isCompact ? 60 : 74,
    columnLeft,
    columnMiddle: (column) => columnLeft(column) + cellWidth / 2,
  };
}

const rowName = (grid, text, top) => svg("text", { x: grid.left - 8, y: top + 13.5, class: "row-name" }, text);

function cell(x, y, width, className, text, tip) {
  return svg(
    "g",
    { class: `cell ${className}` },
    svg("title", {}, tip),
    svg("rect", { x, y, width, height: CELL_HEIGHT, rx: Math.min(4, width / 4) }),
    svg("text", { x: x + width / 2, y: y + 13 }, text),
  );
}

const columnCell = (grid, column, top, className, text, tip) =>
  cell(grid.columnLeft(column), top, grid.cellWidth, className, grid.isCompact ? "" : text, tip);

/** Numbers for the columns, where the cells are too narrow to hold their own. */
function ruler(grid, y) {
  return grid.isCompact ? [0, 4, 8, 12, 16, 20, 24, 28, 31].map((column) => svg("text", { x: grid.columnMiddle(column), y }, column)) : [];
}

function laneRow(grid, lanes, describe, isLater = () => false) {
  const cells = lanes.map((value, lane) =>
    value === null
      ? columnCell(grid, lane, LANE_TOP, "idle", lane, `lane ${lane} is idle`)
      : columnCell(grid, lane, LANE_TOP, isLater(lane) ? "plain later" : "plain", lane, `lane ${lane}: ${describe(value)}`),
  );
  return [rowName(grid, "lane", LANE_TOP), ...ruler(grid, LANE_TOP - 4), ...cells];
}

function wire(grid, lane, x, className) {
  const from = grid.columnMiddle(lane);
  const bend = (CELL_HEIGHT + grid.targetTop) / 2;
  return svg("path", { class: `wire ${className}`, d: `M${from} ${LANE_TOP + CELL_HEIGHT}C${from} ${bend} ${x} ${bend} ${x} ${grid.targetTop}` });
}

/** The two sides run one after the other, so each gets a row. The lanes that run the marked code are the bright ones. */
function drawLanes(grid, { lanes, sides }) {
  const rowHeight = CELL_HEIGHT + 22;
  const parts = [1, 0].flatMap((side, row) => {
    const top = 16 + row * rowHeight;
    const cells = lanes.map((value, lane) => {
      if (value === null) return columnCell(grid, lane, top, "idle", "", `lane ${lane} is idle`);
      if (value !== side) return columnCell(grid, lane, top, "empty", "", `lane ${lane} is not here`);
      return columnCell(grid, lane, top, side ? "hot" : "cool", lane, `lane ${lane}`);
    });
    const count = counted(lanes.filter((value) => value === side).length, "lane");
    const title = svg("text", { x: grid.left, y: top - 5, class: "row-title" }, `${sides[row]}: ${count}`);
    return [title, rowName(grid, "lane", top), ...cells];
  });
  return { title: "Lanes of one warp", parts: [...parts, ...ruler(grid, 2 * rowHeight + 5)], height: 2 * rowHeight + (grid.isCompact ? 8 : -4) };
}

/** Sectors are in address order. Neighbours touch, and a dotted line stands for memory that lies between two. */
function drawSectors(grid, { lanes, isStrided }) {
  const sectors = [...new Set(lanes.filter((sector) => sector !== null))].sort((a, b) => a - b);
  const followsGap = (index) => index > 0 && (isStrided || sectors[index] - sectors[index - 1] > 1);
  const room = WARP * grid.pitch - (grid.pitch - grid.cellWidth);
  const gaps = sectors.filter((_, index) => followsGap(index)).length;
  const gap = Math.min(24, (room * (isStrided || grid.isCompact ? 0.55 : 0.18)) / Math.max(gaps, 1));
  const width = Math.min(4 * grid.pitch, (room - gaps * gap) / sectors.length);
  const digitWidth = isStrided ? 0 : width / String(sectors.at(-1)).length;
  const fit = digitWidth > 7 ? "" : digitWidth > 5.5 ? "tight" : "bare";
  const describe = (sector) => (isStrided ? `sector ${sectors.indexOf(sector) + 1} of ${sectors.length}` : `sector ${sector}`);
  const middles = new Map();
  const parts = [];
  let x = grid.left + (room - sectors.length * width - gaps * gap) / 2;
  sectors.forEach((sector, index) => {
    if (followsGap(index)) {
      parts.push(svg("path", { class: "skipped", d: `M${x} ${grid.targetTop + CELL_HEIGHT / 2}h${gap}` }));
      x += gap;
    }
    parts.push(cell(x + 0.5, grid.targetTop, width - 1, `hot sector ${fit}`, fit === "bare" ? "" : sector, describe(sector)));
    middles.set(sector, x + width / 2);
    x += width;
  });
  parts.push(
    ...laneRow(grid, lanes, describe),
    ...lanes.flatMap((sector, lane) => (sector === null ? [] : [wire(grid, lane, middles.get(sector), "hot")])),
    rowName(grid, "sector", grid.targetTop),
  );
  if (!grid.isCompact) {
    parts.push(svg("text", { x: grid.columnLeft(WARP) + 6, y: grid.targetTop + 13.5, class: "row-total" }, `${sectors.length} × 32 B`));
  }
  return { title: "Lanes to 32-byte sectors", parts, height: grid.targetTop + CELL_HEIGHT + 1 };
}

/** A bank serves one word at a time, and lanes that ask for the same word share it. Only one phase's lanes compete. */
function drawBanks(grid, { lanes, words: wordsPerLane, phase: [first, end] }) {
  const bankOf = (word) => ((word % WARP) + WARP) % WARP;
  const wordsFrom = (word) => Array.from({ length: wordsPerLane }, (_, offset) => word + offset);
  const isLater = (lane) => lane < first || lane >= end;
  const requests = lanes.flatMap((word, lane) => (word === null || isLater(lane) ? [] : wordsFrom(word).map((each) => [lane, each])));
  const words = Array.from({ length: WARP }, () => new Set());
  for (const [, word] of requests) words[bankOf(word)].add(word);
  const load = (bank) => ["empty", "cool"][words[bank].size] ?? "hot";
  const countsTop = grid.targetTop + CELL_HEIGHT + (grid.isCompact ? 11 : 2);
  const parts = [
    ...laneRow(grid, lanes, (word) => wordsFrom(word).map((each) => `word ${each} in bank ${bankOf(each)}`).join(", "), isLater),
    ...requests.map(([lane, word]) => wire(grid, lane, grid.columnMiddle(bankOf(word)), load(bankOf(word)))),
    rowName(grid, "bank", grid.targetTop),
    ...ruler(grid, countsTop - 1),
    rowName(grid, "words", countsTop),
  ];
  words.forEach(({ size }, bank) => {
    parts.push(columnCell(grid, bank, grid.targetTop, `${load(bank)} bank`, bank, `bank ${bank}: ${counted(size, "word")}`));
    if (size) parts.push(svg("text", { x: grid.columnMiddle(bank), y: countsTop + 13.5, class: `words ${load(bank)}` }, size));
  });
  return { title: "Lanes to shared-memory banks", parts, height: countsTop + CELL_HEIGHT };
}

function drawRace({ accesses: [first, second], memory, missing }) {
  const access = (className, { action, place }) => html("div", `access ${className}`, `${action} `, html("code", "", memory), path("", place));
  const gap = missing ? html("span", "", "no ", html("code", "", missing), " here") : "nothing orders the two";
  const threads = [first, second].map(({ thread }) => html("div", "thread", thread));
  return html("div", "timeline", ...threads, access("first", first), html("div", "missing", gap), access("second", second));
}

function picture(evidence) {
  const figure = (title, drawing) => html("figure", evidence.kind, html("figcaption", "", html("strong", "", title), " ", ...prose(evidence.text)), drawing);
  if (evidence.accesses) return figure("Two threads, one address", drawRace(evidence));
  const grid = layout();
  const { title, parts, height } = { lanes: drawLanes, sectors: drawSectors, banks: drawBanks }[evidence.kind](grid, evidence);
  const above = grid.isCompact && evidence.kind !== "lanes" ? 12 : 0;
  const attributes = { viewBox: `0 ${-above} ${grid.width} ${height + above}`, class: grid.isCompact ? "compact" : "", role: "img" };
  return figure(title, svg("svg", { ...attributes, "aria-label": `${title}: ${evidence.text}` }, ...parts));
}
