// An image is fetched with the token and shown from a data URL. In an `img`, even an SVG runs and loads nothing.

import { get, getBlob, path } from "./api.js";

const TYPES = new Map(
  Object.entries({ png: "png", jpg: "jpeg", jpeg: "jpeg", gif: "gif", webp: "webp", bmp: "bmp", svg: "svg+xml" }),
);
export const MOST_IMAGE_BYTES = 20e6;

/** By a file's name, or nothing if that is no image's. */
export function imageType(name) {
  const type = TYPES.get(/\.(\w+)$/.exec(name)?.[1].toLowerCase());
  return type && `image/${type}`;
}

export async function imageAt(type, where, query) {
  const content = await getBlob(where, query);
  if (content.size > MOST_IMAGE_BYTES) throw Object.assign(new Error("It is too large to show."), { mayPass: false });
  return new Promise((resolve, reject) => {
    const reader = Object.assign(new FileReader(), { onload: () => resolve(reader.result), onerror: reject });
    reader.readAsDataURL(new Blob([content], { type }));
  });
}

/** An image that a mission's text names: its latest artifact of that name, or else its file. `{ id }` is enough. */
export async function imageOf(mission, source) {
  const name = decodeURI(source).replace(/^\.\//, "");
  if (!imageType(name)) throw new Error("It is not an image.");
  const { tasks } = mission.tasks ? mission : await get(path("missions", mission.id));
  const artifact = tasks.flatMap(({ result }) => result?.artifacts ?? []).findLast((each) => each.name === name);
  const where = path("missions", mission.id, ...(artifact ? ["artifacts", artifact.sha256] : ["files", name]));
  return imageAt(imageType(name), where, artifact ? {} : { at: mission.at });
}
