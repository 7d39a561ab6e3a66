// What the host says of its schedules. The fields have the names that they have over HTTP.

/** A time at which a schedule fires. */
export interface Firing {
  /** In Unix milliseconds. */
  at: number;
  /** In the schedule's zone, such as `2027-02-01T00:00:00+01:00`. */
  local: string;
}

/** A firing that was not sent. */
export interface Skipped {
  at: number;
  reason: string;
}

/** One `[schedule.NAME]` of the config. */
export interface ScheduleSummary {
  schedule: string;
  cron: string;
  zone: string;
  session: string;
  topic: string;
  /** Its next five firings. */
  next: Firing[];
  /** The last firing that was sent. */
  last?: Firing;
  last_skipped?: Skipped;
}
