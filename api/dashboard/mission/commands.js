import { path, send } from "../lib/api.js";
import { mayOperate } from "../lib/session.js";
import { isActive } from "../parts/status.js";

/** Whether buttons that act on this mission are shown at all, and whether those for one that has not ended are. */
export const mayAct = (mission) => mayOperate() && !mission.replayed;
export const mayChange = (mission) => mayAct(mission) && isActive(mission);

/** `command(mission, "pause")` is a function that posts a body there, through a form's sender if it is given one. */
export const command =
  (mission, ...route) =>
  (body, post = send) =>
    post(path("missions", mission.id, ...route), body);
