/** Buttons, menus and fields. */
import type { ComponentChildren } from "preact";
import { useEffect, useRef } from "preact/hooks";
import { copy } from "../core/tasks";
import { Icon, type IconName } from "./Icon";

interface ButtonProps {
  label: string;
  icon?: IconName;
  /** Show the icon alone, and the label as its tooltip. */
  bare?: boolean;
  shortcut?: string;
  pressed?: boolean;
  disabled?: boolean;
  primary?: boolean;
  onClick: () => void;
}

export function Button({ label, icon, bare, shortcut, pressed, primary, ...rest }: ButtonProps) {
  return (
    <button
      type="button"
      class={bare ? "button bare" : primary ? "button primary" : "button"}
      aria-label={label}
      aria-pressed={pressed}
      title={shortcut ? `${label} (${shortcut})` : bare ? label : undefined}
      {...rest}
    >
      {icon && <Icon name={icon} />}
      {!bare && <span>{label}</span>}
    </button>
  );
}

export function CopyButton(props: { what: string; text: string | (() => Promise<string>) }) {
  const { what, text } = props;
  const onClick = () => copy(typeof text === "string" ? text : text());
  return (
    <span class="copy">
      <Button bare icon="copy" label={`Copy ${what}`} onClick={onClick} />
    </span>
  );
}

interface ChoiceProps<T> {
  label: string;
  options: [value: T, label: string][];
  value: T;
  onChange: (value: T) => void;
}

export function Choice<T>({ label, options, value, onChange }: ChoiceProps<T>) {
  return (
    <div class="choice" role="group" aria-label={label}>
      {options.map(([each, text]) => (
        <button
          key={text}
          type="button"
          aria-pressed={each === value}
          onClick={() => onChange(each)}
        >
          {text}
        </button>
      ))}
    </div>
  );
}

export function Filter(props: { label: string; value: string; onInput: (text: string) => void }) {
  return (
    <label class="field">
      <Icon name="search" />
      <input
        type="search"
        aria-label={props.label}
        placeholder={props.label}
        spellcheck={false}
        value={props.value}
        onInput={(event) => props.onInput(event.currentTarget.value)}
      />
    </label>
  );
}

interface MenuProps {
  id?: string;
  label: string;
  icon: IconName;
  children: ComponentChildren;
}

/** A button inside closes the menu. A checkbox leaves it open. */
export function Menu({ id, label, icon, children }: MenuProps) {
  const menu = useRef<HTMLDetailsElement>(null);
  const close = () => menu.current?.removeAttribute("open");
  useEffect(() => {
    const closeOutside = (event: Event) => menu.current?.contains(event.target as Node) || close();
    addEventListener("pointerdown", closeOutside);
    return () => removeEventListener("pointerdown", closeOutside);
  }, []);
  return (
    <details
      class="menu"
      ref={menu}
      onKeyDown={(event) => {
        if (event.key !== "Escape" || !menu.current?.open) return;
        event.stopPropagation();
        close();
      }}
    >
      <summary id={id} class="button" role="button" aria-label={label}>
        <Icon name={icon} />
        <span>{label}</span>
      </summary>
      <div onClick={(event) => (event.target as Element).closest("button") && close()}>
        {children}
      </div>
    </details>
  );
}

interface CheckProps {
  label: string;
  shortcut?: string;
  checked: boolean;
  onChange: () => void;
}

export function Check({ label, shortcut, checked, onChange }: CheckProps) {
  return (
    <label class="check">
      <input type="checkbox" checked={checked} onChange={onChange} />
      {label}
      {shortcut && <kbd aria-hidden="true">{shortcut}</kbd>}
    </label>
  );
}
