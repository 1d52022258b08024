//! Aligned columns. A column that is empty in every row is left out.

use super::{Text, Ui, style};

pub struct Table {
    rows: Vec<Vec<Text>>,
}

impl Table {
    pub fn new(headings: &[&str]) -> Self {
        Self { rows: vec![headings.iter().map(|heading| Text::styled(style::DIM, heading)).collect()] }
    }

    pub fn row(&mut self, cells: impl IntoIterator<Item = Text>) {
        self.rows.push(cells.into_iter().collect());
    }

    pub fn print(&self, ui: &Ui) {
        let widest = |column: usize, skipped: usize| {
            self.rows.iter().skip(skipped).filter_map(|row| row.get(column)).map(Text::width).max()
        };
        let columns = (0..self.rows[0].len()).filter(|column| widest(*column, 1) > Some(0));
        let columns: Vec<_> = columns.map(|column| (column, widest(column, 0).unwrap_or_default())).collect();
        for row in &self.rows {
            let (mut line, mut gap) = (Text::default(), 0);
            for (cell, width) in columns.iter().filter_map(|(column, width)| Some((row.get(*column)?, width))) {
                if cell.width() > 0 {
                    line.push(style::PLAIN, &" ".repeat(std::mem::take(&mut gap)));
                    line.append(cell);
                }
                gap += width - cell.width() + 2;
            }
            ui.print_text(&line);
        }
    }
}
