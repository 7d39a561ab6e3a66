//! Keeps the start and the end of a text of any length.

pub(super) struct HeadAndTail {
    head_limit: usize,
    /// For both ends together.
    limit: usize,
    total: u64,
    head: String,
    tail: String,
}

impl HeadAndTail {
    /// Keeps about this many bytes of each end.
    pub fn new(head: usize, tail: usize) -> Self {
        Self { head_limit: head, limit: head + tail, total: 0, head: String::new(), tail: String::new() }
    }

    pub fn push(&mut self, text: &str) {
        self.total += text.len() as u64;
        let room = if self.tail.is_empty() { self.head_limit - self.head.len() } else { 0 };
        let (head, tail) = text.split_at(text.floor_char_boundary(room));
        self.head.push_str(head);
        self.tail.push_str(tail);
        // Let the tail grow past the limit, so that it is not moved for every chunk.
        if self.tail.len() > 2 * self.limit {
            self.tail.drain(..self.excess());
        }
    }

    /// How many bytes have been pushed.
    pub fn total(&self) -> u64 {
        self.total
    }

    pub fn is_cut(&self) -> bool {
        self.total > self.limit as u64
    }

    /// Where the middle is cut, a line says how much is missing.
    pub fn text(&self) -> String {
        let (head, tail) = (&self.head, &self.tail[self.excess()..]);
        match self.total - (head.len() + tail.len()) as u64 {
            0 => format!("{head}{tail}"),
            cut => format!("{head}\n[… {cut} bytes left out …]\n{tail}"),
        }
    }

    /// How many bytes must go from the front of the tail to meet the limit.
    fn excess(&self) -> usize {
        self.tail.ceil_char_boundary((self.head.len() + self.tail.len()).saturating_sub(self.limit))
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn it_holds_little_however_much_is_pushed() {
        let mut kept = super::HeadAndTail::new(2, 4);
        for digit in 0..1000 {
            kept.push(&(digit % 10).to_string());
            assert!(kept.tail.len() <= 12);
        }
        assert_eq!(kept.text(), "01\n[… 994 bytes left out …]\n6789");
    }
}
