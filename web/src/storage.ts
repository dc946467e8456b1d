// What the page remembers between visits. Storage throws where it is blocked or full, and the page works without it.

const PREFIX = "wgflash ";

export function recall(key: string): string {
  try {
    return localStorage.getItem(PREFIX + key) ?? "";
  } catch {
    return "";
  }
}

/** An empty text forgets. Gives whether it worked. */
export function remember(key: string, text: string): boolean {
  try {
    if (text) localStorage.setItem(PREFIX + key, text);
    else localStorage.removeItem(PREFIX + key);
    return true;
  } catch {
    return false;
  }
}
