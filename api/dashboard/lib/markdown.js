// Markdown from models and people, as elements. It is large, so it is imported when the first such text is shown.

import DOMPurify from "../vendor/dompurify/purify.js";
import { Marked } from "../vendor/marked/marked.js";

const marked = new Marked({
  breaks: true,
  tokenizer: { html: () => undefined, tag: () => undefined }, // so `List<Item>` and any markup stay text
  renderer: { checkbox: ({ checked }) => (checked ? "☑ " : "☐ ") },
  walkTokens(token) {
    if (token.type === "heading") token.depth = Math.min(token.depth + 2, 6); // under the page's own
  },
});

const TAGS = "a blockquote br code del em h3 h4 h5 h6 hr img li ol p pre strong table tbody td th thead tr ul";
const ALLOWED = {
  ALLOWED_TAGS: TAGS.split(" "),
  ALLOWED_ATTR: ["align", "alt", "href", "src", "start"],
  ALLOW_ARIA_ATTR: false,
  ALLOW_DATA_ATTR: false,
  RETURN_DOM_FRAGMENT: true, // of a document that loads nothing
};

/** A link to this origin is not one, as its fragment could sign the reader in as somebody else. */
function leadsElsewhere(href) {
  const url = URL.parse(href);
  return ["https:", "http:", "mailto:"].includes(url?.protocol) && url.origin !== location.origin;
}

function linkInPlaceOf(image, href) {
  const link = image.ownerDocument.createElement("a");
  link.setAttribute("href", href);
  link.textContent = `[image: ${image.alt || href}]`;
  return link;
}

/** An image from elsewhere becomes a link. `loadImage(name)` gives the data URL of one that is the mission's own. */
export function toElements(text, loadImage) {
  const fragment = DOMPurify.sanitize(marked.parse(text), ALLOWED);
  for (const image of fragment.querySelectorAll("img")) {
    const source = image.getAttribute("src") ?? "";
    if (source.startsWith("data:image/")) continue;
    image.removeAttribute("src");
    if (URL.canParse(source) || source.startsWith("//") || !loadImage) {
      image.replaceWith(linkInPlaceOf(image, source));
    } else {
      loadImage(source).then(
        (url) => (image.src = url),
        () => image.replaceWith(`[image: ${image.alt || source}]`),
      );
    }
  }
  for (const link of fragment.querySelectorAll("a")) {
    const href = link.getAttribute("href");
    if (leadsElsewhere(href)) Object.assign(link, { title: href, target: "_blank", rel: "noopener noreferrer" });
    else link.replaceWith(...link.childNodes);
  }
  return fragment;
}
