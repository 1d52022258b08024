//! Aligned columns. A column that is empty in every row is left out.

use super::{Text, Ui, style};

pub struct Table {
    rows: Vec<Vec<Text>>,
    /// Each with the index of the row that it stands beneath.
    remarks: Vec<(usize, Text)>,
}

impl Table {
    pub fn new(headings: &[&str]) -> Self {
        Self {
            rows: vec![headings.iter().map(|heading| Text::styled(style::DIM, heading)).collect()],
            remarks: Vec::new(),
        }
    }

    pub fn row(&mut self, cells: impl IntoIterator<Item = Text>) {
        self.rows.push(cells.into_iter().collect());
    }

    /// A line beneath the last row, which is in no column.
    pub fn remark(&mut self, text: &str) {
        self.remarks
            .push((self.rows.len() - 1, Text::styled(style::DIM, &format!("     {}", text.replace('\n', " ")))));
    }

    pub fn print(&self, ui: &Ui) {
        let widest = |column: usize, skipped: usize| {
            self.rows.iter().skip(skipped).filter_map(|row| row.get(column)).map(Text::width).max()
        };
        let columns = (0..self.rows[0].len()).filter(|column| widest(*column, 1) > Some(0));
        let columns: Vec<_> = columns.map(|column| (column, widest(column, 0).unwrap_or_default())).collect();
        for (index, row) in self.rows.iter().enumerate() {
            let (mut line, mut gap) = (Text::default(), 0);
            for (cell, width) in columns.iter().filter_map(|(column, width)| Some((row.get(*column)?, width))) {
                if cell.width() > 0 {
                    line.push(style::PLAIN, &" ".repeat(std::mem::take(&mut gap)));
                    line.append(cell);
                }
                gap += width - cell.width() + 2;
            }
            ui.print_text(&line);
            self.remarks.iter().filter(|(above, _)| *above == index).for_each(|(_, remark)| ui.print_prose(remark));
        }
    }
}
