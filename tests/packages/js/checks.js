// Popular packages, each used as its own guide shows. Every function gives a JSON value.

import Ajv from "ajv";
import { addBusinessDays, differenceInCalendarDays, format, formatDistance, parseISO } from "date-fns";
import { de } from "date-fns/locale/de";
import day from "dayjs";
import timezone from "dayjs/plugin/timezone.js";
import utc from "dayjs/plugin/utc.js";
import Decimal from "decimal.js";
import Handlebars from "handlebars";
import _ from "lodash";
import { DateTime, Duration, Interval } from "luxon";
import { marked as markdown } from "marked";
import Mustache from "mustache";
import { customAlphabet, nanoid as newId } from "nanoid";
import Papa from "papaparse";
import query from "qs";
import versions from "semver";
import * as uuids from "uuid";
import YAML from "yaml";
import { z } from "zod";

day.extend(utc);
day.extend(timezone);

const Order = z.object({
  id: z.uuid(),
  site: z.url(),
  email: z.email(),
  at: z.iso.datetime(),
  items: z.array(z.object({ sku: z.string().min(2), count: z.coerce.number().int().positive().default(1) })),
});

export function zod() {
  const good = {
    id: "6ba7b810-9dad-41d1-80b4-00c04fd430c8",
    site: "https://bücher.example/a?b=c",
    email: "ada@example.com",
    at: "2024-02-29T12:00:00Z",
    items: [{ sku: "ab", count: "3" }, { sku: "cd" }],
  };
  const bad = Order.safeParse({ ...good, site: "no url", email: "@", items: [{ sku: "a", count: -1 }] });
  return [Order.parse(good), bad.error.issues, z.prettifyError(bad.error), z.toJSONSchema(Order)];
}

export function ajv() {
  const properties = { name: { type: "string", pattern: "^\\p{Lu}" }, age: { type: "integer", minimum: 0 } };
  const validate = new Ajv({ allErrors: true }).compile({ type: "object", properties, required: ["name"] });
  return [validate({ name: "Żaneta", age: 3 }), validate({ age: -1.5 }), validate.errors];
}

export function luxon() {
  const eve = DateTime.fromISO("2024-03-09T12:00", { zone: "America/New_York" });
  const next = eve.plus({ days: 1 });
  return [
    next.toISO(),
    Interval.fromDateTimes(eve, next).length("hours"),
    next.setZone("Asia/Kathmandu").toISO(),
    next.setZone("Europe/Berlin").setLocale("de").toFormat("cccc, d. LLLL yyyy HH:mm"),
    next.setLocale("fr").toLocaleString(DateTime.DATE_FULL),
    Duration.fromObject({ minutes: 135 }).shiftTo("hours", "minutes").toISO(),
    DateTime.fromISO("2024-01-01", { zone: "No/Where" }).invalidReason,
  ];
}

export function dateFns() {
  const start = parseISO("2024-02-28T10:30:00Z");
  const due = addBusinessDays(start, 3);
  return [
    due,
    differenceInCalendarDays(due, start),
    format(due, "PPPPp", { locale: de }),
    formatDistance(due, start),
  ];
}

export function dayjs() {
  const moment = day.utc("2024-01-31T23:30:00Z");
  return [
    moment.add(1, "month").format("ddd, MMM D YYYY"),
    moment.tz("Asia/Tokyo").format(),
    moment.diff("2023-01-01", "week"),
  ];
}

export function nanoid() {
  return [/^[\w-]{21}$/.test(newId()), newId() === newId(), /^[abc]{40}$/.test(customAlphabet("abc", 40)())];
}

export function uuid() {
  const drawn = [uuids.v4(), uuids.v7()];
  return [
    uuids.v3("żółć", uuids.v3.DNS),
    uuids.v5("https://example.com", uuids.v5.URL),
    drawn.map(uuids.version),
  ];
}

export function handlebars() {
  Handlebars.registerHelper("loud", (text) => text.toUpperCase());
  const template = Handlebars.compile(
    "{{#each people}}{{@index}}: {{loud name}}{{#if note}} ({{note}}){{/if}}\n{{/each}}",
  );
  return template({ people: [{ name: "straße", note: "<b>" }, { name: "ada" }] });
}

export function mustache() {
  return Mustache.render(
    "{{#all}}{{> row}}{{/all}}{{^none}}end{{/none}}",
    { all: ["a&b", "c"] },
    { row: "[{{.}}]" },
  );
}

export function yaml() {
  const text = "base: &base\n  n: 0x1f\n  list: [1, two, ~]\nother:\n  <<: *base\n  text: |\n    a\n    b\n";
  const value = YAML.parse(text, { merge: true });
  return [value, YAML.stringify(value), YAML.parseDocument("a: [1").errors.map((error) => error.message)];
}

export function marked() {
  return markdown.parse(
    "# Hi *there*\n\n- [x] done\n- [a link](http://é.example)\n\n| a | b |\n|---|--:|\n| `1` | 2 |\n",
  );
}

export function papaparse() {
  const { data, errors } = Papa.parse('name;n\n"a;""b""";1.5\nc;2;3', { header: true, dynamicTyping: true });
  return [data, errors, Papa.unparse([{ a: "x,y", b: null }])];
}

export function lodash() {
  const people = [
    { name: "déjà vu", age: 30 },
    { name: "Bo", age: 4 },
    { name: "Al", age: 30 },
  ];
  return [
    _(people)
      .sortBy("name")
      .groupBy("age")
      .mapValues((all) => all.map((it) => _.kebabCase(it.name)))
      .value(),
    _.merge(_.cloneDeep({ a: [{ b: 1 }], at: new Date(0) }), { a: [{ c: 2 }] }),
    _.template("<%- who %>!")({ who: "<you>" }),
  ];
}

export function qs() {
  return [
    query.parse("a[b][]=1&a[b][]=%C5%BC&c=x+y"),
    query.stringify({ a: { b: [1, "ż"] }, at: new Date(0) }),
  ];
}

export function semver() {
  return [
    versions.maxSatisfying(["1.2.3", "1.9.0-rc.1", "2.0.0"], "^1.2"),
    versions.inc("1.2.3", "preminor", "beta"),
  ];
}

export function decimal() {
  return [
    new Decimal("0.1").plus("0.2"),
    new Decimal(2).sqrt(),
    new Decimal("1234.565").toFixed(2, Decimal.ROUND_HALF_EVEN),
  ];
}
