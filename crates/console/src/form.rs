//! The fields of a form or a query, kept as they were typed so that a refusal can show them again.

#[derive(Clone, Debug, Default)]
pub(crate) struct Form(Vec<(String, String)>);

impl Form {
    pub(crate) fn parse(encoded: &[u8]) -> Self {
        // A browser sends each line break as CRLF, whatever was typed.
        let pairs = form_urlencoded::parse(encoded);
        Self(pairs.map(|(name, text)| (name.into(), text.replace("\r\n", "\n"))).collect())
    }

    /// Empty if it is absent.
    pub(crate) fn get(&self, name: &str) -> &str {
        self.0.iter().find(|(given, _)| given == name).map_or("", |(_, text)| text)
    }

    pub(crate) fn is_given(&self, name: &str) -> bool {
        self.0.iter().any(|(given, _)| given == name)
    }

    /// Whether a check box is ticked. One for a setting is followed by a hidden `false`.
    pub(crate) fn is_ticked(&self, name: &str) -> bool {
        !["", "false"].contains(&self.get(name))
    }

    pub(crate) fn has(&self, name: &str) -> bool {
        !self.get(name).is_empty()
    }

    /// Empty text leaves the field out.
    pub(crate) fn with(mut self, name: &str, text: impl ToString) -> Self {
        self.0.retain(|(given, _)| given != name);
        self.0
            .extend(Some((name.to_owned(), text.to_string())).filter(|(_, text)| !text.is_empty()));
        self
    }

    pub(crate) fn ticked(self, name: &str, is_ticked: bool) -> Self {
        self.with(name, if is_ticked { "on" } else { "" })
    }

    /// Only these fields, where they have any text.
    pub(crate) fn only(&self, names: &[&str]) -> Self {
        names.iter().fold(Self::default(), |form, name| form.with(name, self.get(name)))
    }

    /// As `parse` reads it.
    pub(crate) fn encoded(&self) -> String {
        self.query().split_off(1)
    }

    pub(crate) fn query(&self) -> String {
        form_urlencoded::Serializer::for_suffix(String::from("?"), 1).extend_pairs(&self.0).finish()
    }
}
