// A form's labelled fields. Each keeps its own value, which Answers reads at the end.
import type { ComponentChildren, InputHTMLAttributes } from "preact";
import { useId } from "preact/hooks";

interface Labelled {
  name: string;
  label: string;
  hint?: ComponentChildren;
}

interface Wiring {
  id: string;
  name: string;
  "aria-describedby"?: string;
}

function Labelled(props: Labelled & { children: (wiring: Wiring) => ComponentChildren }) {
  const id = useId();
  const hintId = props.hint ? `${id}-hint` : undefined;
  return (
    <div class="field">
      <label for={id}>{props.label}</label>
      {props.children({ id, name: props.name, "aria-describedby": hintId })}
      {props.hint && <small id={hintId}>{props.hint}</small>}
    </div>
  );
}

type Input = Pick<
  InputHTMLAttributes<HTMLInputElement>,
  "required" | "placeholder" | "min" | "max" | "multiple" | "autofocus"
>;

export function Field(
  props: Labelled &
    Input & { type?: "text" | "number" | "password" | "file"; initial?: string | number },
) {
  const { name, label, hint, initial, type = "text", ...input } = props;
  return (
    <Labelled {...{ name, label, hint }}>
      {(wiring) => (
        <input
          {...wiring}
          {...input}
          {...({ type } as { type: "text" })}
          defaultValue={initial === undefined ? undefined : `${initial}`}
          autocomplete="off"
          spellcheck={false}
        />
      )}
    </Labelled>
  );
}

export const Lines = (props: Labelled & { initial?: string; required?: boolean }) => (
  <Labelled {...props}>
    {(wiring) => (
      <textarea
        {...wiring}
        rows={3}
        required={props.required}
        spellcheck={false}
        defaultValue={props.initial}
      />
    )}
  </Labelled>
);

/** An option is a value, or a value and its title. */
export const Select = (
  props: Labelled & { of: readonly (string | [string, string])[]; initial?: string },
) => (
  <Labelled {...props}>
    {(wiring) => (
      <select {...wiring}>
        {props.of.map((option) => {
          const [value, title] = typeof option === "string" ? [option, option] : option;
          return (
            <option key={value} value={value} selected={value === props.initial}>
              {title}
            </option>
          );
        })}
      </select>
    )}
  </Labelled>
);

export const Check = (props: { name: string; label: string; initial?: boolean }) => (
  <label class="check">
    <input type="checkbox" name={props.name} defaultChecked={props.initial} />
    {props.label}
  </label>
);

export const Row = ({ children }: { children: ComponentChildren }) => (
  <div class="row">{children}</div>
);
