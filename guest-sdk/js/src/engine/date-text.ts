// The time that a text names, as Node.js reads it. The standard defines only ISO 8601's forms, and the
// engine's own reading of others can give another date. The local time zone is always UTC.

const ISO_DAY = String.raw`^(\d{4}|(?!-0{6})[+-]\d{6})(?:-(0[1-9]|1[0-2])(?:-(0[1-9]|[12]\d|3[01]))?)?`;
const ISO_TIME = String.raw`[Tt](\d\d):(\d\d)(?::(\d\d)(?:\.(\d+))?)?`;
const ISO_ZONE = String.raw`(?:[Zz]|([+-])([01]\d|2[0-3]):?([0-5]\d))?`;
const ISO = new RegExp(`${ISO_DAY}(?:${ISO_TIME}${ISO_ZONE})?$`);
/** A text in another form may still start with a year, and a month and day after it. */
const ISO_START = new RegExp(String.raw`${ISO_DAY}(?!\d)`);
/** The forms of JSON, SQL, HTTP and mail, with each field in range. The engine reads these for less fuel. */
const COMMON = (() => {
  const [day, hour] = [String.raw`(?:0[1-9]|[12]\d|3[01])`, String.raw`(?:[01]\d|2[0-3])`];
  const clock = String.raw`${hour}:[0-5]\d:[0-5]\d`;
  const time = String.raw`[T ]${clock}(?:\.\d{1,9})?(?:Z|[+-]${hour}:[0-5]\d)?`;
  const iso = String.raw`[12]\d\d\d-(?:0[1-9]|1[0-2])-${day}(?:${time})?`;
  const month = "(?:Jan|Feb|Mar|Apr|May|Jun|Jul|Aug|Sep|Oct|Nov|Dec)";
  const mail = String.raw`(?:Mon|Tue|Wed|Thu|Fri|Sat|Sun), ${day} ${month} [12]\d\d\d ${clock}`;
  return new RegExp(String.raw`^(?:${iso}|${mail} (?:GMT|[+-]${hour}[0-5]\d))$`);
})();
const parseNatively = Date.parse;
/** A number, a word, or any one character. */
const TOKEN = /\d+|[^\0-@\s]+|[^]/g;

const MONTHS = "jan feb mar apr may jun jul aug sep oct nov dec".split(" ");
const ZONES = new Map(
  Object.entries({
    z: 0,
    ut: 0,
    utc: 0,
    gmt: 0,
    edt: -4,
    est: -5,
    cdt: -5,
    cst: -6,
    mdt: -6,
    mst: -7,
    pdt: -7,
    pst: -8,
  }),
);
/** The days of 400 years, after which the calendar repeats. */
const CYCLE_DAYS = 146_097;
const MOST_OFFSET_MINUTES = 2 ** 30 / 60;
const LATEST_MS = 8.64e15;

/** NaN if the text names no time. */
export function parseDate(text: string): number {
  // With a space for the T, the engine would take a negative offset for the time of day.
  if (COMMON.test(text)) return parseNatively(text[10] === " " ? text.replace(" ", "T") : text);
  const iso = ISO.exec(text);
  if (!iso) return new LooseDate(text).time();
  const east = iso[8] ? +`${iso[8]}1` * (+(iso[9] ?? 0) * 60 + +(iso[10] ?? 0)) : 0;
  if (iso[4] === "24" && Number(iso[7]) > 0) return NaN;
  const clock = [+(iso[4] ?? 0), +(iso[5] ?? 0), +(iso[6] ?? 0), iso[7] ? milliseconds(iso[7]) : 0];
  return timeOf(Number(iso[1]), +(iso[2] ?? 1), +(iso[3] ?? 1), clock, east);
}

/** A day past its month's end, up to the 31st, runs on into the next month. `east` is in minutes. */
function timeOf(year: number, month: number, day: number, clock: number[], east: number): number {
  const [hour, minute, second, ms] = [clock[0] ?? 0, clock[1] ?? 0, clock[2] ?? 0, clock[3] ?? 0];
  const sinceMidnight = ((hour * 60 + minute) * 60 + second) * 1000 + ms;
  if (month < 1 || month > 12 || !isDay(day) || minute > 59 || second > 59 || ms > 999) return NaN;
  if (sinceMidnight > 86_400_000) return NaN;
  // `Date.UTC` would take the years 0 to 99 for 1900 to 1999.
  const cycles = Math.floor(year / 400) - 5;
  const midnight = Date.UTC(year - cycles * 400, month - 1, day) + cycles * CYCLE_DAYS * 86_400_000;
  const time = midnight + sinceMidnight - east * 60_000;
  return Math.abs(time) <= LATEST_MS ? time : NaN;
}

/** Of a fraction with more than nine digits, Node.js keeps the first nine that follow its zeros. */
function milliseconds(fraction: string): number {
  if (fraction.length > 9) fraction = fraction.replace(/^0+/, "").padStart(9, "0");
  return +`${fraction}00`.slice(0, 3);
}

const isDay = (number: number) => number >= 1 && number <= 31;
const isNumber = (token = "") => token >= "0" && token < ":";
const isSign = (token?: string) => token === "+" || token === "-";
const isSpace = (token: string) => token.trim() === "";
const isWord = (token: string) => token >= "A" && !isSpace(token);

/** Reads forms such as RFC 2822's and `3/1/2026 9:30 pm`, one token at a time. */
class LooseDate {
  /** What is left to read, last first. */
  readonly #tokens: string[];
  /** The year, month and day, in the text's order. */
  readonly #day: number[] = [];
  readonly #clock: number[] = [];
  #month: number | undefined;
  #halfDay: 0 | 12 | undefined;
  #zone: { sign: number; hours: number; minutes?: number } | undefined;
  #hasNumber = false;

  constructor(text: string) {
    const start = ISO_START.exec(text);
    if (start) {
      this.#day = start.slice(1).flatMap((part) => (part ? [+part] : []));
      this.#hasNumber = true;
      text = text.slice(start[0].length);
    }
    this.#tokens = withoutComments(text.match(TOKEN) ?? []).reverse();
    if (start && this.#day.length < 3) this.#skip("-");
  }

  time(): number {
    for (let token; (token = this.#tokens.pop()) !== undefined;) if (!this.#take(token)) return NaN;
    const [clock, zone] = [this.#clock, this.#zone];
    const [first, second = 1, third = 1] = this.#day;
    if (first === undefined || this.#day.length > 3 || clock.length > 4) return NaN;
    if (this.#halfDay !== undefined) {
      if (Number(clock[0]) > 12) return NaN;
      clock[0] = (Number(clock[0]) % 12) + this.#halfDay;
    }
    let [year, month, day] = isDay(first) ? [third, first, second] : [first, second, third];
    if (this.#month)
      [year, month, day] = isDay(first) ? [second, this.#month, first] : [first, this.#month, second];
    if (year >= 0 && year < 100) year += year < 50 ? 2000 : 1900;
    const east = zone ? zone.sign * (zone.hours * 60 + (zone.minutes ?? 0)) : 0;
    return Math.abs(east) < MOST_OFFSET_MINUTES ? timeOf(year, month, day, clock, east) : NaN;
  }

  /** Like the methods that it calls, it says whether the text may still be a date. */
  #take(token: string): boolean {
    if (isNumber(token)) return this.#takeNumber(+token);
    if (isWord(token)) return this.#takeWord(token.replace(/[A-Z]+/g, (upper) => upper.toLowerCase()));
    const isUtc = this.#zone?.hours === 0 && this.#zone.minutes === 0;
    if (isSign(token) && (isUtc || this.#clock.length > 0)) return this.#takeOffset(+`${token}1`);
    return token !== "\0" && !(this.#hasNumber && (isSign(token) || token === ")"));
  }

  #takeNumber(number: number): boolean {
    const [clock, zone] = [this.#clock, this.#zone];
    const fitsClock = clock.length > 0 && clock.length < 4 && number < (clock.length === 3 ? 1000 : 60);
    this.#hasNumber = true;
    if (this.#skip(":")) {
      clock.push(number);
      if (this.#skip(":")) return clock.push(0) === 2;
      this.#skip(".");
    } else if (this.#skip(".") && fitsClock) {
      const fraction = this.#digits();
      if (clock.push(number) < 4) clock.push(milliseconds(fraction));
      this.#endClock();
      return fraction !== "";
    } else if (zone && zone.minutes === undefined && number < 60) {
      zone.minutes = number;
    } else if (fitsClock) {
      clock.push(number);
      this.#endClock();
      const next = this.#tokens.at(-1) ?? "";
      return isSpace(next) || isSign(next) || next === "Z" || next === "z";
    } else {
      this.#day.push(number);
      this.#skip("-");
    }
    return true;
  }

  #takeWord(word: string): boolean {
    const [month, hours] = [MONTHS.indexOf(word.slice(0, 3)) + 1, ZONES.get(word)];
    if (month > 0) {
      this.#month = month;
      this.#skip("-");
    } else if ((word === "am" || word === "pm") && this.#clock.length > 0) {
      this.#halfDay = word === "am" ? 0 : 12;
    } else if (hours !== undefined && this.#hasNumber) {
      this.#zone = { sign: -1, hours: -hours, minutes: 0 };
    } else {
      // Such as a weekday, which may only come first.
      return !this.#hasNumber && !isNumber(this.#tokens.at(-1));
    }
    return true;
  }

  #takeOffset(sign: number): boolean {
    const digits = this.#digits();
    if (this.#tokens.at(-1) === ":") this.#zone = { sign, hours: +digits };
    else if (digits === "" || digits.length > 4) return false;
    else if (digits.length <= 2) this.#zone = { sign, hours: +digits, minutes: 0 };
    else this.#zone = { sign, hours: +digits.slice(0, -2), minutes: +digits.slice(-2) };
    return true;
  }

  #endClock(): void {
    while (this.#clock.length < 4) this.#clock.push(0);
  }

  #digits(): string {
    return (isNumber(this.#tokens.at(-1)) && this.#tokens.pop()) || "";
  }

  #skip(token: string): boolean {
    return this.#tokens.at(-1) === token && this.#tokens.pop() === token;
  }
}

/** A comment is in parentheses, and may hold others. Its `(` stays, to keep its neighbours apart. */
function withoutComments(tokens: string[]): string[] {
  let depth = 0;
  return tokens.filter((token) => {
    const isOutside = depth === 0;
    if (token === "(") depth++;
    else if (token === ")" && !isOutside) depth--;
    return isOutside;
  });
}
