//! What a change is, how it is written as the caller, and how it is undone. Pure.
//!
//! `manifests` and `plan` turn a request into [`Action`]s, and `order` sorts the actions of one stage. For a
//! [`Target`] as it was read, `decide` chooses the request to send, and an [`Attempt`] names the calls.
//! `recovery` tells whether a write with a lost answer has landed. The [`Impact`] of a write holds its
//! [`Footprint`], by which a later write is noticed, and the [`Undo`] that takes it back.
//!
//! `deletion` decides whether an object may be deleted though no one has asked for that. `scaling`, `ignored` and
//! `rotation` decide which fields a write leaves alone, and `way_back` holds what all rollbacks have in common.
//! A write's [`Scope`], remembered as [`Digests`], lets Operations on one target keep their order. Its [`Membership`]
//! keeps releases from taking each other's objects. `values` and `images` say what a write has changed.

mod action;
mod attempt;
mod checked;
mod collected;
mod content;
mod decide;
mod deletion;
mod digests;
mod expect;
mod filled_in;
mod footprint;
mod hand_edit;
mod hooks;
mod ignored;
mod images;
mod keep;
mod kinds;
mod leftovers;
mod managers;
mod manifests;
mod membership;
mod order;
mod ownership;
mod plan;
mod preflight;
pub mod preview;
mod recovery;
mod recreate;
mod refusal;
mod request;
mod rotation;
pub mod scaling;
mod scope;
mod selector;
mod spelling;
mod surroundings;
mod target;
mod undo;
mod unstored;
mod values;
mod way_back;
mod way_out;
mod writer;

pub use self::{
    action::Action,
    attempt::{Attempt, Context, Done, Next, Purpose},
    checked::{can_be_checked, declared_ports},
    collected::{reason_to_be_collected, required_owners},
    content::{content, diff},
    deletion::{
        Dependents, KeepReason, Kept, Requirer, is_decided_by, is_requirable, may_keep_old_pods, may_require,
        requirements, workload_of,
    },
    digests::Digests,
    expect::first_mismatch,
    filled_in::{author, is_filled_in},
    footprint::{Footprint, is_last_applied, is_scaling_field, queue_fields},
    hooks::{Occasion, PostHookPlan, is_hook},
    images::{changed_images, image_repositories, note_images},
    kinds::{
        delete_of, display_name, fresh_target, holds_data, is_secret, is_workload, kind_of, runs_once,
        target_key,
    },
    managers::{FLUX_MANAGER, HELM_MANAGER, is_ours},
    manifests::{Layout, Manifests, SOURCE, STABLE_FOR, VERIFY, parse_stable_for, stored_hook, target_of},
    membership::{IfHeld, Membership, Prune, held_by, helm_release},
    order::{
        batch, batches_needed_for, earlier_on_same_target, follows_all_writes, has_redefined,
        last_batch_while_deleting,
    },
    ownership::manager_of,
    plan::{Plan, check_count, is_well_formed, random_name, with_defaults},
    preflight::Bundle,
    recovery::Precondition,
    recreate::{TIME_TO_START, Work, job_running, work, work_of_pods},
    refusal::{explain, redacted},
    rotation::secret_values,
    scope::Scope,
    selector::{Switch, Wait, has_no_ready_endpoint, serves},
    surroundings::Surroundings,
    target::{Found, Target},
    undo::{Impact, LaterScaling, MOST_CHANGED_FIELDS, Undo, own_part, stuck_pod},
    unstored::unstored,
    values::{MOST_DIFF_BYTES, values_of, within},
    writer::{WayBack, Writer},
};
