// What runs in a page, in a world of its own. `this` is the element where there is one.
// A thrown string is a message for the user.
({
  nextFrame() {
    return new Promise((resolve) => {
      requestAnimationFrame(() => requestAnimationFrame(resolve));
      setTimeout(resolve, 250); // a document that is not drawn has no frames
    });
  },

  summary(textMax, elementsMax) {
    const top = document.body ?? document.documentElement;
    let text = top?.innerText ?? top?.textContent ?? "";
    let elements = 0;
    for (const roots = [document]; roots.length && elements <= elementsMax; ) {
      const all = roots.pop().querySelectorAll("*");
      elements += all.length;
      for (const { shadowRoot } of elements <= elementsMax ? all : []) {
        if (!shadowRoot) continue;
        roots.push(shadowRoot);
        for (const child of shadowRoot.childNodes)
          if (child.nodeType === Node.TEXT_NODE) text += child.data.trim() && `\n${child.data}`;
          else if (child.checkVisibility?.() && child.innerText) text += `\n${child.innerText}`;
      }
    }
    return {
      title: document.title.slice(0, 1000),
      text: text.slice(0, textMax),
      length: text.length,
      elements,
      scrolled: Math.round(scrollY),
      height: document.documentElement?.scrollHeight ?? 0,
    };
  },

  controlsFromViewport(countMax) {
    const found = [];
    const kinds = "a[href], button, input, select, textarea, summary, [role], [onclick]";
    for (const element of document.querySelectorAll(kinds)) {
      const box = element.getBoundingClientRect();
      if (box.width && box.bottom > 0 && found.push(element) === countMax) break;
    }
    return found;
  },

  describeAll() {
    const roles = { a: "link", select: "combobox", textarea: "textbox", text: "textbox" };
    return this.map((element) => {
      const kind = element.localName === "input" ? element.type : element.localName;
      const name = element.ariaLabel || element.labels?.[0]?.innerText || element.innerText ||
        element.placeholder || (kind !== "password" && element.value) || "";
      return [element.role || roles[kind] || kind, String(name).slice(0, 100)];
    });
  },

  // Where in its first box a click reaches the element, as fractions of that box.
  aim(needsEnabled) {
    if (!this.isConnected) throw "it is no longer in the page";
    if (needsEnabled && this.matches(":disabled")) throw "it is disabled";
    if (this.localName === "option" && !this.getClientRects().length) throw "use select_option";
    let cover;
    for (const block of ["nearest", "center", "start", "end"]) {
      this.scrollIntoView({ block, inline: "nearest", behavior: "instant" });
      const box = [...this.getClientRects()].find((box) => box.width && box.height);
      if (!box) throw "it is not visible";
      const x = (Math.max(box.left, 0) + Math.min(box.right, innerWidth)) / 2;
      const y = (Math.max(box.top, 0) + Math.min(box.bottom, innerHeight)) / 2;
      cover = this.getRootNode().elementFromPoint(x, y);
      const slotted = [...this.querySelectorAll("slot")].flatMap((slot) => slot.assignedElements());
      if ([this, this.getRootNode().host, ...slotted, ...(this.labels ?? [])].some((e) => e?.contains(cover)))
        return [(x - box.left) / box.width, (y - box.top) / box.height];
    }
    if (!cover) throw "it is outside the window";
    throw `it is covered by <${cover.localName}${cover.id && ` id="${cover.id}"`}>`;
  },

  focus() {
    if (!this.isConnected) throw "it is no longer in the page";
    this.focus();
  },

  // Returns whether the text has yet to be typed.
  prepareFill(value) {
    const field = this.control ?? this;
    const isField = field.matches("textarea, input");
    if (!field.isConnected) throw "it is no longer in the page";
    if (isField ? /^(checkbox|radio|file|button|submit|reset|image)$/.test(field.type) : !field.isContentEditable)
      throw "it is not a text field";
    if (field.matches(":disabled")) throw "it is disabled";
    if (field.readOnly) throw "it is read-only";
    if (!field.checkVisibility({ visibilityProperty: true })) throw "it is not visible";
    if (field.type === "number" && isNaN(Number(value))) throw "it takes only a number";
    field.focus();
    if (isField && field.getRootNode().activeElement !== field) throw "it cannot take the focus";
    if (/^(date|time|datetime-local|month|week|color|range)$/.test(field.type)) {
      const before = field.value;
      field.value = value;
      if (field.value !== value.toLowerCase() && field.value !== value) {
        field.value = before;
        throw `that is not a value for an input of type ${field.type}`;
      }
      for (const type of ["input", "change"])
        field.dispatchEvent(new Event(type, { bubbles: true, composed: true }));
      return false;
    }
    if (isField) field.select();
    else getSelection().selectAllChildren(field);
    return true;
  },

  selectOptions(wanted) {
    if (!this.isConnected) throw "it is no longer in the page";
    if (this.localName !== "select") throw "it is not a <select>";
    if (this.matches(":disabled")) throw "it is disabled";
    if (wanted.length > 1 && !this.multiple) throw "it takes one option";
    const options = [...this.options];
    const chosen = wanted.map((text) => {
      const option = options.find((o) => o.value === text) ?? options.find((o) => o.label === text);
      if (!option) throw `it has no option ${JSON.stringify(text)}`;
      if (option.matches(":disabled")) throw `the option ${JSON.stringify(text)} is disabled`;
      return option;
    });
    this.focus();
    this.selectedIndex = -1;
    for (const option of chosen) option.selected = true;
    for (const type of ["input", "change"])
      this.dispatchEvent(new Event(type, { bubbles: true, composed: true }));
  },
});
