// Tokens such as [MASK] and <|im_end|>, which are found in the text before it is split into words.
import { asList, asObject, asText, flagIn, isCount, refuse } from "./json.js";

export interface AddedToken {
  readonly id: number;
  readonly content: string;
  readonly special: boolean;
  /** It is looked for in the normalized text. */
  readonly normalized: boolean;
  readonly singleWord: boolean;
  readonly lstrip: boolean;
  readonly rstrip: boolean;
}

// Quoting has to outlast a chat template, so it is written into the text, with two noncharacters.
const QUOTE = "\uFFFF"; // a special token that follows is text
const LITERAL = "\uFFFE"; // the quote mark before was in the text itself

// JavaScript's own trimming takes U+FEFF and leaves U+0085. The look behind keeps a long run from being quadratic.
const LEADING_SPACE = /^\p{White_Space}+/u;
const TRAILING_SPACE = /(?<!\p{White_Space})\p{White_Space}+$/u;

const WORD_CHARACTER = String.raw`[\p{L}\p{M}\p{Nd}\p{Nl}\p{Pc}\u200C\u200D]`;

export function readAddedTokens(json: unknown): AddedToken[] {
  return asList(json ?? [], "added_tokens").map((item) => {
    const token = asObject(item, "an added token");
    const flag = (name: string) => flagIn(token, name) ?? false;
    return {
      id: isCount(token.id) ? token.id : refuse("an added token's id", token.id, "a whole number"),
      content: asText(token.content, "an added token's content"),
      special: flag("special"),
      normalized: flag("normalized"),
      singleWord: flag("single_word"),
      lstrip: flag("lstrip"),
      rstrip: flag("rstrip"),
    };
  });
}

function patternOf({ content, singleWord, special }: AddedToken, isQuoted: boolean): string {
  const text = content.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&");
  const whole = singleWord ? `(?<!${WORD_CHARACTER})${text}(?!${WORD_CHARACTER})` : text;
  return special && isQuoted ? `(?<!${QUOTE})${whole}` : whole;
}

/** Matches the longest of the tokens. */
function anyOf(tokens: readonly AddedToken[], isQuoted: boolean): string {
  const sorted = tokens.filter(({ content }) => content).sort((a, b) => b.content.length - a.content.length);
  return sorted.map((token) => patternOf(token, isQuoted)).join("|") || "(?!)";
}

/** Gives a function that marks each special token that a text spells as plain text. */
export function quoter(tokens: readonly AddedToken[]): (text: string) => string {
  const special = tokens.filter((token) => token.special).map((token) => ({ ...token, singleWord: false }));
  const starts = new RegExp(`(?=${anyOf(special, false)})`, "gu");
  return (text) => text.replaceAll(QUOTE, QUOTE + LITERAL).replace(starts, QUOTE);
}

export function unquote(text: string): string {
  return text.replace(new RegExp(`${QUOTE}(${LITERAL})?`, "g"), (_, literal) => (literal ? QUOTE : ""));
}

export class TokenFinder {
  private readonly byContent: ReadonlyMap<string, AddedToken>;
  private readonly plain: RegExp;
  private readonly quoted: RegExp;

  constructor(tokens: readonly AddedToken[]) {
    this.byContent = new Map(tokens.map((token) => [token.content, token]));
    this.plain = new RegExp(anyOf(tokens, false), "gu");
    this.quoted = new RegExp(anyOf(tokens, true), "gu");
  }

  /** Yields the ids of the tokens in `text`, and those that `between` makes of the rest. */
  *cut(text: string, isQuoted: boolean, between: (text: string) => Iterable<number>): Generator<number> {
    let from = 0;
    let previous: AddedToken | undefined;
    const piece = (end: number, next?: AddedToken) => {
      const whole = text.slice(from, end);
      const trimmed = previous?.rstrip ? whole.replace(LEADING_SPACE, "") : whole;
      return next?.lstrip ? trimmed.replace(TRAILING_SPACE, "") : trimmed;
    };
    for (const match of text.matchAll(isQuoted ? this.quoted : this.plain)) {
      const token = this.byContent.get(match[0]) as AddedToken;
      yield* between(piece(match.index, token));
      yield token.id;
      from = match.index + match[0].length;
      previous = token;
    }
    yield* between(piece(text.length));
  }
}
