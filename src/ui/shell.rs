//! Lays out the shell commands in a text, so that a copy with the mouse still runs.

use std::ops::Range;
use std::sync::LazyLock;

use regex::Regex;

/// Each command in `text`: what it takes up, and the command itself. It is in backticks, or runs to the end.
pub fn commands(text: &str) -> impl Iterator<Item = (Range<usize>, &str)> {
    static COMMAND: LazyLock<Regex> = LazyLock::new(|| {
        let quoted = r" ?`((?:kubectl|aws|albscope)(?: [^`]+)? -[^`]+|albscope \S+ arn:[^`]+)`[.,]? ?";
        let last = r"(?:^|: )((?:kubectl -n|aws elbv2|aws cloudformation|albscope --act) .+)$";
        Regex::new(&[quoted, last].join("|")).expect("the pattern is valid")
    });
    COMMAND.captures_iter(text).filter_map(|found| {
        let whole = found.get(1).and(found.get(0)).or(found.get(2))?;
        Some((whole.range(), found.get(1).or(found.get(2))?.as_str()))
    })
}

/// Splits a command into lines of `width` characters. Each but the last ends in a backslash, in its last column: a
/// copy can include the spaces after it, which would end the command.
pub fn continued(command: &str, width: usize) -> Vec<String> {
    let (mut lines, mut rest) = (Vec::new(), Vec::from_iter(command.chars()));
    while rest.len() > width {
        // The places where a line can end, each with whether it is within single quotes.
        let (mut is_quoted, mut is_escaped, mut word_end, mut full) = (false, false, None, (0, false));
        for (length, &c) in (1..width).zip(&rest) {
            is_quoted ^= c == '\'' && !is_escaped;
            is_escaped = c == '\\' && !is_quoted && !is_escaped;
            if c == ' ' && !is_quoted && !rest[..length].contains(&'"') {
                word_end = Some((length, false));
            }
            if !is_escaped && length + usize::from(is_quoted) < width {
                full = (length, is_quoted);
            }
        }
        let next_word_fits =
            |(end, _): &(usize, bool)| rest[*end..].iter().take(width).any(|c| *c == ' ') || rest.len() - end <= width;
        let (end, is_quoted) = word_end.filter(next_word_fits).unwrap_or(full);
        if end < 2 {
            break;
        }
        let quote = is_quoted.then_some('\'');
        let line = String::from_iter(rest.splice(..end, quote).chain(quote));
        lines.push(if line.ends_with(' ') && !is_quoted && word_end == Some((end, false)) {
            format!("{line:0$}\\", width - 1)
        } else {
            line + "\\"
        });
    }
    lines.push(rest.into_iter().collect());
    lines
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_command_is_told_from_prose() {
        let found = |text| Vec::from_iter(commands(text).map(|(_, command)| command));
        assert_eq!(found("Create it: kubectl -n a create secret b"), ["kubectl -n a create secret b"]);
        assert_eq!(found("Run `aws elbv2 x --arn y`, then `albscope audit`."), ["aws elbv2 x --arn y"]);
        assert_eq!(found("albscope holds it back - and goes on"), [""; 0]);
    }

    #[cfg(unix)]
    #[test]
    fn a_shell_reads_the_lines_as_it_reads_the_command() {
        let run = |script: String| std::process::Command::new("sh").args(["-c", &script]).output().unwrap().stdout;
        let command = r#"printf '[%s]' -n shop arn:aws:acm:eu-west-1:111122223333:certificate/0a1b '{"a":"it'\''s b c"}' x="a b""#;
        for width in 8..command.len() {
            let lines = continued(command, width);
            assert!(lines.iter().all(|line| line.len() <= width), "{lines:?}");
            assert_eq!(run(lines.join("\n")), run(command.into()), "{lines:?}");
        }
    }
}
