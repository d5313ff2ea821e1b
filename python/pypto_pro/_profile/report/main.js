// Puts the page together, again whenever another launch is chosen.

const content = element("main");

// Leaves so many whole rows between the table's heading and this one.
function scrollToRow(row, above) {
  const { rows } = row.closest("table");
  row.closest(".scroll").scrollTo({ top: rows[Math.max(1, row.rowIndex - above)].offsetTop - rows[0].offsetHeight });
}

function showLaunch(launch) {
  let chosen = null;
  function choose(at) {
    chosen = timeline.chosen = chosen && sameLine(chosen, at) ? null : at;
    for (const row of content.querySelectorAll(".source tr")) {
      if (row.classList.toggle("chosen", Boolean(chosen && row.at && sameLine(row.at, chosen)))) {
        scrollToRow(row, 5);
      }
    }
    timeline.draw();
  }
  const timeline = new Timeline(launch, choose);
  const side = element("div", {}, rooflineCard(launch), buffersCard(launch, choose));
  content.replaceChildren(
    element("div", { class: "columns top" }, estimateCard(launch), loadsCard(launch), adviceCard(launch, choose)),
    timeline.card(),
    element("div", { class: "columns bottom" }, sourceCard(launch, choose), side),
    countsCard(launch),
    figuresCard(),
  );
  timeline.draw();
  const rows = [...content.querySelectorAll(".source tr")].filter((row) => row.at);
  const hottest = rows.reduce((best, row) => (row.heat > best.heat ? row : best), rows[0]);
  if (hottest) scrollToRow(hottest, 12);
}

function header() {
  const { launches, launch_count: count } = profile;
  const options = launches.map((launch) => element("option", {}, `${launch.label}: ${duration(launch.device_time_us)}`));
  const onchange = (event) => showLaunch(launches[event.target.selectedIndex]);
  return element(
    "header",
    { class: "row" },
    element("h1", {}, "PyPTO Pro profile"),
    launches.length ? element("select", { "aria-label": "Launch", onchange }, options) : "No kernel was launched.",
    launches.length < count ? faint(`${launches.length} of ${count} launches`) : null,
    element("span", { class: "faint push" }, `${profile.part}. ${profile.note}`),
  );
}

document.body.append(header(), content, tooltip);
if (profile.launches.length) showLaunch(profile.launches[0]);
