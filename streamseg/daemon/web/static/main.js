// The page: whenever the daemon's status or the user's choice changes, every part is brought up to date.

import { renderAxis } from "./axis.js";
import { renderControls } from "./controls.js";
import { daemon, followDaemon } from "./daemon.js";
import { $ } from "./dom.js";
import "./gestures.js";
import { renderHeader } from "./header.js";
import { renderIncidents } from "./incidents.js";
import { renderSources, renderStrips } from "./sources.js";
import { hideTip } from "./tip.js";
import { currentView, followView } from "./view.js";

function render() {
  const view = currentView();
  document.body.classList.toggle("tiles", view.tiles);
  if (!daemon.status) hideTip();
  renderHeader(view);
  renderControls(view);
  renderIncidents(view, render);
  document.body.style.setProperty("--top", `${$("#top").offsetHeight || $("#pinned").offsetHeight}px`);
  renderAxis(view);
  renderSources(daemon.status?.sources ?? [], view);
}

followDaemon(render);
followView(() => {
  hideTip();
  render();
});
addEventListener("resize", render);
addEventListener("scroll", () => renderStrips(currentView()));
