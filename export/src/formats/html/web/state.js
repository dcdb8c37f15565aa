/* global byId, element */
/* exported state, link */

/** All that a reader has chosen. It is kept after the URL's `#`, so that a view can be sent, reloaded and gone back to. */
const state = (() => {
  // A gesture makes many changes, which become one entry of the history.
  const GESTURE_MS = 250;
  const watchers = [];
  let values = new URLSearchParams(location.hash.slice(1));
  let timer;

  const notify = () => {
    for (const watcher of watchers) {
      const seen = JSON.stringify(watcher.keys.map((key) => values.get(key)));
      if (seen !== watcher.seen) watcher.draw(...JSON.parse((watcher.seen = seen)));
    }
  };
  const write = () => {
    clearTimeout(timer);
    if (`${values}` !== location.hash.slice(1)) history.pushState(null, "", `#${values}`);
  };
  const load = () => {
    clearTimeout(timer);
    values = new URLSearchParams(location.hash.slice(1));
    notify();
    if (values.has("in")) byId(values.get("in"))?.scrollIntoView({ block: "nearest" });
  };
  const set = (changes, isGesture = false) => {
    for (const [key, value] of Object.entries(changes)) {
      if (value === null || value === "") values.delete(key);
      else values.set(key, value);
    }
    notify();
    clearTimeout(timer);
    if (isGesture) timer = setTimeout(write, GESTURE_MS);
    else write();
  };
  addEventListener("popstate", load);
  /** `draw` gets the values of `keys`, at `load` and whenever one changes. */
  const watch = (keys, draw) => watchers.push({ keys, draw });
  return { get: (key) => values.get(key), set, watch, load };
})();

/** A link to a view. `in` names the section to scroll to. */
function link(text, view) {
  return element("a", { href: `#${new URLSearchParams(view)}` }, text);
}
