// One warp, drawn. A picture's `lanes` has an entry for each lane, null where the lane is idle.

const WARP = 32;
const PITCH = 22; // from one lane to the next
const CELL = 19;
const LEFT = 76; // room for the rows' names
const WIDTH = LEFT + WARP * PITCH + 64;
const TARGET_TOP = 74; // of the sectors or banks

const columnLeft = (column) => LEFT + column * PITCH;
const columnMiddle = (column) => columnLeft(column) + CELL / 2;
const rowName = (text, top) => svg("text", { x: LEFT - 10, y: top + 13.5, class: "row-name" }, text);
const rowTotal = (text, top) => svg("text", { x: columnLeft(WARP) + 6, y: top + 13.5, class: "row-total" }, text);

function cell(x, y, className, text, tip, width = CELL) {
  return svg(
    "g",
    { class: `cell ${className}` },
    svg("title", {}, tip),
    svg("rect", { x, y, width, height: CELL, rx: 4 }),
    svg("text", { x: x + width / 2, y: y + 13 }, text),
  );
}

function laneRow(lanes, describe) {
  return lanes.map((value, lane) =>
    value === null
      ? cell(columnLeft(lane), 1, "idle", lane, `lane ${lane} is idle`)
      : cell(columnLeft(lane), 1, "plain", lane, `lane ${lane}: ${describe(value)}`),
  );
}

function wire(lane, x, className) {
  const from = columnMiddle(lane);
  const bend = (CELL + TARGET_TOP) / 2;
  return svg("path", { class: `wire ${className}`, d: `M${from} ${CELL + 1}C${from} ${bend} ${x} ${bend} ${x} ${TARGET_TOP}` });
}

/** The two sides run one after the other, so each gets a row, with the lanes that wait left empty. */
function drawLanes(lanes) {
  const parts = [1, 0].flatMap((side, row) => {
    const top = 1 + row * (CELL + 5);
    const name = side ? "one side" : "the other";
    const cells = lanes.map((value, lane) => {
      if (value === null) return cell(columnLeft(lane), top, "idle", "", `lane ${lane} is idle`);
      if (value !== side) return cell(columnLeft(lane), top, "empty", "", `lane ${lane} is not here`);
      return cell(columnLeft(lane), top, side ? "hot" : "cool", lane, `lane ${lane} takes ${name}`);
    });
    return [rowName(name, top), ...cells, rowTotal(counted(lanes.filter((value) => value === side).length, "lane"), top)];
  });
  return { title: "Lanes of one warp", parts, height: 2 * CELL + 7 };
}

/** Sectors are in address order. Neighbours touch, and a dotted line stands for those that are skipped. */
function drawSectors(lanes) {
  const sectors = [...new Set(lanes.filter((sector) => sector !== null))].sort((a, b) => a - b);
  const room = WARP * PITCH - (PITCH - CELL);
  const gaps = sectors.filter((sector, index) => index && sector - sectors[index - 1] > 1).length;
  const gap = Math.min(24, 128 / Math.max(gaps, 1));
  const width = Math.min(4 * PITCH, (room - gaps * gap) / sectors.length);
  const digitWidth = width / String(sectors.at(-1)).length;
  const fit = digitWidth > 7 ? "" : digitWidth > 5.5 ? "tight" : "bare";
  const middles = new Map();
  const parts = [];
  let x = LEFT + (room - sectors.length * width - gaps * gap) / 2;
  sectors.forEach((sector, index) => {
    if (index && sector - sectors[index - 1] > 1) {
      parts.push(svg("path", { class: "skipped", d: `M${x} ${TARGET_TOP + CELL / 2}h${gap}` }));
      x += gap;
    }
    parts.push(cell(x + 0.5, TARGET_TOP, `hot sector ${fit}`, fit === "bare" ? "" : sector, `sector ${sector}`, width - 1));
    middles.set(sector, x + width / 2);
    x += width;
  });
  parts.push(
    rowName("lane", 1),
    ...laneRow(lanes, (sector) => `sector ${sector}`),
    ...lanes.flatMap((sector, lane) => (sector === null ? [] : [wire(lane, middles.get(sector), "hot")])),
    rowName("sector", TARGET_TOP),
    rowTotal(`${sectors.length} × 32 B`, TARGET_TOP),
  );
  return { title: "Lanes to 32-byte sectors", parts, height: TARGET_TOP + CELL + 1 };
}

/** A bank serves one word at a time. Lanes that ask for the same word share it. */
function drawBanks(lanes) {
  const bankOf = (word) => ((word % WARP) + WARP) % WARP;
  const words = Array.from({ length: WARP }, () => new Set());
  for (const word of lanes) if (word !== null) words[bankOf(word)].add(word);
  const load = (bank) => ["empty", "cool"][words[bank].size] ?? "hot";
  const countsTop = TARGET_TOP + CELL + 2;
  const parts = [
    rowName("lane", 1),
    ...laneRow(lanes, (word) => `word ${word}, bank ${bankOf(word)}`),
    ...lanes.flatMap((word, lane) => (word === null ? [] : [wire(lane, columnMiddle(bankOf(word)), load(bankOf(word)))])),
    rowName("bank", TARGET_TOP),
    rowName("words", countsTop),
  ];
  words.forEach(({ size }, bank) => {
    parts.push(cell(columnLeft(bank), TARGET_TOP, `${load(bank)} bank`, bank, `bank ${bank}: ${counted(size, "word")}`));
    if (size) parts.push(svg("text", { x: columnMiddle(bank), y: countsTop + 13.5, class: `words ${load(bank)}` }, size));
  });
  return { title: "Lanes to shared-memory banks", parts, height: countsTop + CELL };
}

function picture({ kind, text, lanes }) {
  const { title, parts, height } = { lanes: drawLanes, sectors: drawSectors, banks: drawBanks }[kind](lanes);
  const drawing = svg("svg", { viewBox: `0 0 ${WIDTH} ${height}`, role: "img", "aria-label": `${title}: ${text}` }, ...parts);
  return html("figure", kind, html("figcaption", "", html("strong", "", title), ...prose(text)), html("div", "scroll", drawing));
}
