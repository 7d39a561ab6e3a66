//! The inspector, the routes that it reads, and text in the terminal.

mod routes;
mod terminal;

use serde_json::{Value, json};

use crate::support::*;

// In headless Chromium. The scenarios are in `tests/inspector`.
scenarios! {
    "inspector":
    the_printed_link_signs_in_and_leaves_no_token_behind,
    a_chosen_token_is_asked_for_and_the_page_outlives_its_host,
    another_site_cannot_drive_read_or_frame_it,
    a_person_sends_approves_steers_withdraws_stops_and_denies,
    a_person_settles_a_childs_question_and_resumes_a_pause,
    a_person_forks_after_a_turn,
    a_person_compacts_and_sees_the_zones_beside_the_context,
    it_works_from_the_keyboard_in_light_and_dark,
    sessions_that_wait_on_a_person_come_first,
    a_run_shows_its_event_proposals_verdict_fuel_and_log,
    a_fault_shows_in_its_run_its_card_and_the_list,
    a_swap_shows_which_digest_runs_and_since_when,
    cost_shows_by_model_and_reasoning_is_marked,
    of_100_000_records_only_those_in_sight_are_drawn,
    text_from_programs_and_tools_is_only_ever_text,
}
