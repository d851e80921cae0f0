"""What all pages share: wording, paging, notices and polling. The charts, the evidence and the pages build on it."""
