import type { ComponentChildren, VNode } from 'preact';
import { useLayoutEffect, useMemo, useState } from 'preact/hooks';
import { Button } from './button.js';
import { useTitle } from './hooks.js';
import { LanguageContext, languageOf, otherThan, preferredWords } from './language.js';
import { type Session, signOut } from './session.js';
import { settings } from './settings.js';
import { keep } from './tab-storage.js';

export function Shell({ session, children }: { session?: Session; children: ComponentChildren }): VNode {
  const [words, setWords] = useState(preferredWords);
  const language = useMemo(() => languageOf(words), [words]);
  const other = otherThan(words);
  useLayoutEffect(() => {
    document.documentElement.lang = words.code;
  }, [words]);
  const switchLanguage = (): void => {
    keep('language', other.code);
    setWords(other);
  };

  return (
    <LanguageContext.Provider value={language}>
      <header class="masthead">
        <div class="whereabouts">
          <span class="shop-name">{settings.shopName ?? words.flashSale}</span>
          {session && <span class="account">{session.name}</span>}
        </div>
        {session && (
          <Button look="link" onPress={signOut}>
            {words.signOut}
          </Button>
        )}
        <button type="button" class="link" lang={other.code} onClick={switchLanguage}>
          {other.ownName}
        </button>
      </header>
      <main>{children}</main>
    </LanguageContext.Provider>
  );
}

/** A page with nothing to buy on it. */
export function Message({
  title,
  text,
  children,
}: {
  title: string;
  text?: string;
  children?: ComponentChildren;
}): VNode {
  useTitle(title);
  return (
    <div class="message" role="status">
      <h1>{title}</h1>
      {text && <p>{text}</p>}
      {children}
    </div>
  );
}
