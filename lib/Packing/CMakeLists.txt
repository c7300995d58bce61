add_library(QopsPacking STATIC
  BlockPanels.cpp
  GroupPanel.c
  SafeGroups.cpp
  )
