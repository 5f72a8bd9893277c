//! One picture of an Operation, cut to the size of the terminal.

use std::time::Duration;

use console::{Style, measure_text_width, truncate_str};

use crate::api::{Operation, Phase, TargetStatus};
use crate::cli::{report, text};

const SPINNER: [char; 10] = ['⠋', '⠙', '⠹', '⠸', '⠼', '⠴', '⠦', '⠧', '⠇', '⠏'];
const BLOCKER_INDENT: &str = "    ";
const LINES_FOR_A_BLOCKER: usize = 4;

pub struct Canvas {
    pub width: usize,
    pub height: usize,
    pub colors: bool,
}

impl Canvas {
    pub fn running(&self, operation: &Operation, elapsed: Duration) -> Vec<String> {
        let progress = &operation.status.progress;
        let tick = (elapsed.as_millis() / 100 % 1000) as usize;
        let figures = format!("  {}%  {}", progress.percent, text::duration(elapsed.as_secs()));
        let name = cut(&format!("operation/{}", operation.name()), self.width.saturating_sub(figures.len()));
        let mut lines = vec![self.paint(Style::new().bold(), &cut(&(name + &figures), self.width))];
        let rollback = report::rollback(operation).map(|line| cut(&line, self.width));
        let room = self.height.saturating_sub(1 + rollback.iter().len());
        lines.extend(self.targets(operation, Some(tick), room));
        lines.extend(rollback);
        lines.truncate(self.height);
        lines
    }

    /// Without blockers, which the conclusion gives in full.
    pub fn finished(&self, operation: &Operation) -> Vec<String> {
        self.targets(operation, None, usize::MAX)
    }

    fn targets(&self, operation: &Operation, tick: Option<usize>, room: usize) -> Vec<String> {
        let status = &operation.status;
        let labels: Vec<String> =
            status.targets.iter().map(|it| text::clean(&report::label(operation, it))).collect();
        let label_width = labels.iter().map(|label| measure_text_width(label)).max().unwrap_or(0);
        let label_width = label_width.min(self.width * 2 / 5);
        let mut blocks = Vec::new();
        for (index, (target, label)) in status.targets.iter().zip(&labels).enumerate() {
            let mut lines =
                vec![self.target(target, &text::pad(&cut(label, label_width), label_width), tick)];
            for blocker in status.blockers.iter().filter(|it| it.target_index == index && tick.is_some()) {
                let wrapped =
                    wrap(&report::blocker(blocker), self.width.saturating_sub(BLOCKER_INDENT.len()));
                let line = |line| cut(&format!("{BLOCKER_INDENT}{line}"), self.width);
                lines.extend(wrapped.iter().map(|it| self.paint(Style::new().yellow(), &line(it))));
            }
            blocks.push((urgency(target.phase, lines.len() > 1), lines));
        }
        if blocks.iter().map(|(_, lines)| lines.len()).sum::<usize>() <= room {
            return blocks.into_iter().flat_map(|(_, lines)| lines).collect();
        }
        blocks.sort_by_key(|(urgency, _)| *urgency);
        let (mut shown, mut hidden) = (Vec::new(), 0);
        for (_, lines) in blocks {
            let left = room.saturating_sub(shown.len() + 1);
            hidden += usize::from(left == 0);
            shown.extend(lines.into_iter().take(left));
        }
        let (done, total) = (status.progress.done, status.progress.total);
        shown.push(self.paint(
            Style::new().dim(),
            &cut(&format!("  {hidden} more; {done} of {total} succeeded"), self.width),
        ));
        shown
    }

    fn target(&self, target: &TargetStatus, label: &str, tick: Option<usize>) -> String {
        let (mark, style) = match target.phase {
            Phase::Pending => ('·', Style::new().dim()),
            Phase::Running => (tick.map_or('…', |tick| SPINNER[tick % SPINNER.len()]), Style::new().cyan()),
            Phase::Succeeded => ('✓', Style::new().green()),
            Phase::Failed => ('✗', Style::new().red()),
        };
        let cells = if self.width < 60 { self.width / 10 } else { 12 };
        let filled = match (target.phase, target.progress.filter(|it| it.total > 0)) {
            (Phase::Succeeded, _) => cells,
            (Phase::Pending, _) | (_, None) => 0,
            // A full bar means success.
            (_, Some(it)) => {
                (cells.saturating_mul(it.done as usize) / it.total as usize).min(cells.saturating_sub(1))
            }
        };
        let used = measure_text_width(label) + cells + 4;
        let Some(left) = self.width.checked_sub(used) else {
            return cut(&format!("{mark} {label}"), self.width);
        };
        format!(
            "{} {label} {}{} {}",
            self.paint(style.clone(), &mark.to_string()),
            self.paint(style, &"█".repeat(filled)),
            self.paint(Style::new().dim(), &"░".repeat(cells - filled)),
            cut(&report::detail(target), left),
        )
    }

    fn paint(&self, style: Style, text: &str) -> String {
        style.force_styling(self.colors).apply_to(text).to_string()
    }
}

/// Lower comes first when not all targets fit.
fn urgency(phase: Phase, blocked: bool) -> u8 {
    match phase {
        Phase::Failed => 0,
        _ if blocked => 1,
        Phase::Running => 2,
        Phase::Pending => 3,
        Phase::Succeeded => 4,
    }
}

/// Clean, and no wider than `width`.
fn cut(line: &str, width: usize) -> String {
    if width == 0 { String::new() } else { truncate_str(&text::clean(line), width, "…").into_owned() }
}

/// Breaks between words. The last line takes all that is left.
fn wrap(message: &str, width: usize) -> Vec<String> {
    let mut lines: Vec<String> = Vec::new();
    for word in text::clean(message).split_whitespace() {
        let is_full = lines.len() == LINES_FOR_A_BLOCKER;
        match lines.last_mut() {
            Some(line) if is_full || measure_text_width(line) + measure_text_width(word) < width => {
                line.extend([" ", word]);
            }
            _ => lines.push(word.into()),
        }
    }
    lines
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::cli::report::tests::blocked_release;

    #[test]
    fn each_target_has_a_bar_and_its_blockers_beneath() {
        assert_eq!(
            Canvas { width: 79, height: 23, colors: false }
                .running(&blocked_release(), Duration::from_secs(12)),
            [
                "operation/release  40%  12s",
                "✓ job/migrate    ████████████ complete",
                "⠋ deployment/web ███░░░░░░░░░ 1 of 4 replicas updated",
                "    ImagePullBackOff on pod/web-x: cannot pull web:2",
                "· service/web    ░░░░░░░░░░░░ ",
            ]
        );
    }

    #[test]
    fn a_picture_fits_any_terminal_and_holds_no_control_character() {
        let mut operation = blocked_release();
        operation.status.blockers[0].message = "\x1b[2J 大きな画像\n".repeat(30);
        operation.status.targets[1].message = "99999999999999999 of 3 \x1b]0;x\x07".into();
        operation.status.targets[1].progress = Some(crate::api::TargetProgress { done: u32::MAX, total: 3 });
        for (width, height) in (0..70).flat_map(|width| (0..9).map(move |height| (width, height))) {
            let lines = Canvas { width, height, colors: false }.running(&operation, Duration::ZERO);
            assert!(lines.len() <= height);
            for line in lines {
                assert!(
                    measure_text_width(&line) <= width && !line.contains(char::is_control),
                    "{width}: {line:?}"
                );
            }
        }
    }

    #[test]
    fn a_short_terminal_shows_what_is_blocked() {
        let lines =
            Canvas { width: 79, height: 4, colors: false }.running(&blocked_release(), Duration::ZERO);
        assert!(lines[1].contains("deployment/web") && lines[2].contains("ImagePullBackOff"));
        assert_eq!(lines[3], "  2 more; 1 of 3 succeeded");
    }
}
