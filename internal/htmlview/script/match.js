// Decides what a search matches.

/**
 * An IPv6 address has many spellings, and the report uses the shortest.
 * @param {string} word
 */
function shortest(word) {
  const url = `http://[${word}]`;
  return URL.canParse(url) ? new URL(url).hostname.slice(1, -1) : word;
}

/**
 * A number matches a queue pair of that value, in either base, or itself as a whole word. Any
 * other word matches where it starts a word, and is not the start of a longer address or number.
 * @param {string} word in lower case
 */
function patternOf(word) {
  if (/^(0x[\da-f]+|\d+)$/.test(word)) {
    const digits = word.startsWith("0x") ? "" : `|${word}`;
    return new RegExp(`(?<![\\w.:,])(0x${BigInt(word).toString(16)}${digits})(?![\\w%]|[.:,]\\w)`);
  }
  const literal = shortest(word).replace(/[\\^$.*+?()[\]{}|]/g, "\\$&");
  const address = /^[\da-f]*:[\da-f:.]*$|^[\d.]+$/.test(word);
  const start = address ? "(?<![\\w.:])" : /^\w/.test(word) ? "(?<![a-z\\d])" : "";
  const end = address && /\w$/.test(word) ? "(?!\\w|[.:]\\w|::)" : /\d$/.test(word) ? "(?!\\d)" : "";
  return new RegExp(start + literal + end);
}

/**
 * @param {string} query words, all of which must match
 * @returns {(text: string) => boolean}
 */
export function matcher(query) {
  const patterns = query.toLowerCase().split(/\s+/).filter(Boolean).map(patternOf);
  return (text) => {
    const lower = text.toLowerCase();
    return patterns.every((pattern) => pattern.test(lower));
  };
}
