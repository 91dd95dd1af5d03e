/** Light or dark: the system's choice, unless the user has made one. */
import { computed, effect, signal } from "@preact/signals";

// A cookie, since each viewer takes a new port and local storage is kept apart by port.
const COOKIE = "modelglass-theme";
const YEAR_SECONDS = 365 * 24 * 3600;

function remembered(): string {
  try {
    const saved = new RegExp(`${COOKIE}=(light|dark)`).exec(document.cookie)?.[1];
    return saved ?? localStorage.getItem(COOKIE) ?? "";
  } catch {
    return ""; // A sandboxed frame may use neither.
  }
}

const preference = matchMedia("(prefers-color-scheme: dark)");
const system = signal<"light" | "dark">(preference.matches ? "dark" : "light");
preference.addEventListener("change", (event) => (system.value = event.matches ? "dark" : "light"));
const chosen = signal(remembered());

export const theme = computed(() =>
  chosen.value === "light" || chosen.value === "dark" ? chosen.value : system.value,
);
effect(() => void (document.documentElement.dataset.theme = theme.value));

/** Choosing the system's own theme goes back to following the system. */
export function switchTheme(): void {
  const next = theme.peek() === "dark" ? "light" : "dark";
  chosen.value = next === system.peek() ? "" : next;
  try {
    if (location.protocol === "file:") localStorage.setItem(COOKIE, chosen.value);
    document.cookie = `${COOKIE}=${chosen.value}; path=/; max-age=${YEAR_SECONDS}; samesite=strict`;
  } catch {
    // The choice then lasts as long as the page.
  }
}
