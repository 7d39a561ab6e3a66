// The names of time zones.

import { cache } from "./cache.ts";
import { icu } from "./icu.ts";

export interface Zone {
  /** What ICU is given. */
  id: string;
  /** What `resolvedOptions` reports. */
  name: string;
}

const UTC: Zone = { id: "UTC", name: "UTC" };

function find(given: string): Zone {
  if (/^(etc\/(utc|gmt|uct)|utc|gmt|gmt[+-]?0)$/i.test(given)) return UTC;
  const [, sign, hours, minutes = "00"] = /^([+-])([01]\d|2[0-3])(?::?([0-5]\d))?$/.exec(given) ?? [];
  if (sign) {
    const name = `${sign}${hours}:${minutes}`.replace("-00:00", "+00:00");
    return { id: `GMT${name}`, name };
  }
  const lower = given.toLowerCase();
  const isPlain = /^[\w/+-]+$/.test(given);
  const id = !isPlain || icu.zone(given) ? given : icu.zones(0, "").find((id) => id.toLowerCase() === lower);
  const name = isPlain && id && icu.zone(id);
  if (!name || name === "Etc/Unknown" || name === "Factory")
    throw new RangeError(`${JSON.stringify(given)} is not a known time zone`);
  return { id, name: name === "Etc/UTC" || name === "Etc/GMT" ? "UTC" : name };
}

const zones = cache<Zone>();

export function zoneNamed(given: string | undefined): Zone {
  return given === undefined ? UTC : zones(given, () => find(given));
}
