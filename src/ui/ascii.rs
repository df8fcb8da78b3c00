//! Stand-ins for the console's glyphs, for fonts and locales that lack them.

use ratatui::buffer::Buffer;

/// Each stand-in takes the one cell that its glyph did, so the layout stays as it is.
const STAND_INS: &[(&str, char)] = &[
    ("╭╮╰╯", '+'),
    ("─·", '-'),
    ("│┃", '|'),
    ("■", '#'),
    ("✗", 'x'),
    ("▲", '!'),
    ("◔○", 'o'),
    ("✓●", '*'),
    ("▌›→", '>'),
    ("≤←", '<'),
    ("↑", '^'),
    ("↓", 'v'),
    ("…", '.'),
    ("�", '?'),
];

pub fn replace_glyphs(buffer: &mut Buffer) {
    for cell in buffer.content.iter_mut().filter(|cell| !cell.symbol().is_ascii()) {
        if let Some((_, stand_in)) = STAND_INS.iter().find(|(glyphs, _)| glyphs.contains(cell.symbol())) {
            cell.set_char(*stand_in);
        }
    }
}
